"""Runs a service's revisions with Alembic: all in one transaction, under a lock, so replicas may start together."""

import zlib
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import URL, Connection, NullPool, create_engine, func, inspect, select
from sqlalchemy.ext.asyncio import create_async_engine

from ..settings import Settings
from .sqlite import path_of
from .urls import DatabaseUrl

_LOCK = zlib.crc32(b"repasse migrations")


async def run_revisions(settings: Settings, service: str, revisions: Path) -> None:
    if not settings.database_url:
        with create_engine(
            URL.create("sqlite", database=str(path_of(settings, service))), poolclass=NullPool
        ).begin() as file:
            file.exec_driver_sql("PRAGMA secure_delete = ON")
            file.exec_driver_sql("BEGIN IMMEDIATE")
            return _upgrade(file, service, revisions)
    # Statements with no name, which are all that a pooler can be counted on to carry.
    unnamed = {"prepared_statement_cache_size": 0, "prepared_statement_name_func": lambda: ""}
    connecting = {"async_creator_fn": DatabaseUrl.of(settings).connect, **unnamed}
    async with create_async_engine(
        "postgresql+asyncpg://", connect_args=connecting, poolclass=NullPool
    ).begin() as server:
        await server.execute(
            select(*(func.set_config(name, "0", True) for name in ("lock_timeout", "statement_timeout")))
        )
        await server.execute(select(func.pg_advisory_xact_lock(_LOCK)))
        return await server.run_sync(_upgrade, service, revisions)


def _upgrade(connection: Connection, service: str, revisions: Path) -> None:
    _adopt_version_2(connection, service)
    config = Config(attributes={"connection": connection, "version_table": f"{service}_schema"})
    config.set_main_option("path_separator", "newline")
    for option, path in {
        "script_location": Path(__file__).with_name("alembic"),
        "version_locations": revisions,
    }.items():
        config.set_main_option(option, str(path).replace("%", "%%"))
    command.upgrade(config, "head")


def _adopt_version_2(connection: Connection, service: str) -> None:
    """That format kept its revision in a table of another name, and a list of the indexes that it had yet to build."""
    run, tables = connection.exec_driver_sql, inspect(connection).get_table_names()
    if "repasse_pending_indexes" in tables:
        for name, statement in run("SELECT name, statement FROM repasse_pending_indexes").all():
            run(f'DROP INDEX IF EXISTS "{name}"')
            run(statement.replace(" CONCURRENTLY", "", 1))
        run("DROP TABLE repasse_pending_indexes")
    if f"{service}_migrations" in tables:
        run(f"UPDATE {service}_schema SET version_num = (SELECT version_num FROM {service}_migrations)")
        run(f"DROP TABLE {service}_migrations")
