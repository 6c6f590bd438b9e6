"""Builds a migration's indexes without stopping the writes to a PostgreSQL table that is in use.

`CREATE INDEX CONCURRENTLY` cannot run in a transaction. So the migration's transaction only notes the index, and it
is built after the commit: by the same process or, if that dies, by the next to start.
"""

import asyncio
import zlib
from contextlib import AsyncExitStack
from typing import Any

from sqlalchemy import DDL, Column, Connection, MetaData, Table, Text, event, func, insert, select
from sqlalchemy.schema import CreateIndex

from .urls import DatabaseUrl

_LOCK = zlib.crc32(b"repasse indexes")
_NOTHING = DDL("SELECT")  # type: ignore[no-untyped-call]
_pending = Table(
    "repasse_pending_indexes",
    MetaData(),
    Column("name", Text, primary_key=True),
    Column("statement", Text, nullable=False),
)


def defer_indexes(connection: Connection) -> None:
    """From now on, an index on a table that holds rows is noted instead of built."""

    @event.listens_for(connection, "before_execute", retval=True)
    def note(_: Connection, statement: Any, many: Any, parameters: Any, options: Any) -> tuple[Any, Any, Any]:
        if isinstance(statement, CreateIndex):
            index: Any = statement.element
            if connection.scalar(select(func.pg_relation_size(func.to_regclass(index.table.name)))):
                index.dialect_options["postgresql"]["concurrently"] = True
                _pending.create(connection, checkfirst=True)
                sql = str(statement.compile(dialect=connection.dialect))
                connection.execute(insert(_pending).values(name=index.name, statement=sql))
                statement = _NOTHING
        return statement, many, parameters


async def pending_indexes(connection: Any) -> list[Any]:
    """The name and the statement of each."""
    if not await connection.fetchval("SELECT to_regclass($1)::text", _pending.name):
        return []
    return list(await connection.fetch(f"SELECT name, statement FROM {_pending.name}"))


async def build_pending_indexes(url: DatabaseUrl) -> None:
    async with AsyncExitStack() as stack:
        builder = await url.connect()
        stack.push_async_callback(builder.close)
        if not await pending_indexes(builder):
            return
        # Through a pooler only a transaction can hold a lock, so a second connection holds it.
        guard = await url.connect()
        stack.push_async_callback(guard.close)
        await _take_turn(guard)
        for name, statement in await pending_indexes(builder):
            if not await builder.fetchval("SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass($1)", name):
                # A build that was cut short leaves an index that is not valid.
                await builder.execute(f'DROP INDEX CONCURRENTLY IF EXISTS "{name}"')
                await builder.execute(statement)
            await builder.execute(f"DELETE FROM {_pending.name} WHERE name = $1", name)
        await guard.execute("COMMIT")


async def _take_turn(guard: Any) -> None:
    """A build waits for every statement that began before it, so none may stay open here: not even to wait."""
    while True:
        await guard.execute("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 0")
        if await guard.execute(f"SELECT WHERE pg_try_advisory_xact_lock({_LOCK})") == "SELECT 1":
            return
        await guard.execute("ROLLBACK")
        await asyncio.sleep(0.2)
