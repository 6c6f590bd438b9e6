"""A look into a running service's database, for what no RPC shows."""

import asyncio

from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import NullPool, create_engine
from sqlalchemy.ext.asyncio import create_async_engine


async def sql(stack, service, statement):
    def run(connection):
        result = connection.exec_driver_sql(statement)
        return [tuple(row) for row in result] if result.returns_rows else []

    return await _in_transaction(stack.settings, service, run)


async def schema_differences(stack, service, metadata):
    """How the tables that the migrations made differ from those that the queries are written against."""

    def is_own(name, kind, parents):
        return kind != "table" or (name.startswith(f"{service}_") and name != f"{service}_schema")

    def compare(connection):
        options = {"include_name": is_own, "compare_server_default": True}
        return compare_metadata(MigrationContext.configure(connection, opts=options), metadata)

    return await _in_transaction(stack.settings, service, compare)


async def _in_transaction(settings, service, work):
    def on_sqlite():
        with create_engine(f"sqlite:///{settings.data_dir / service}.db", poolclass=NullPool).begin() as connection:
            return work(connection)

    if not settings.database_url:
        # The service may hold the file's lock, and needs this event loop to let go of it.
        return await asyncio.to_thread(on_sqlite)
    url = settings.database_url.get_secret_value().replace("postgresql://", "postgresql+asyncpg://")
    async with create_async_engine(url, poolclass=NullPool).begin() as connection:
        return await connection.run_sync(work)
