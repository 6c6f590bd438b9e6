"""PostgreSQL, through a pool of asyncpg connections."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import asyncpg
from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg

from ..errors import StartupError, Unavailable
from ..settings import Settings
from .queries import Compiler, Database, Queries, Row

TIMEOUT_SECONDS = 30
_COMPILER = Compiler(PGDialect_asyncpg(paramstyle="numeric_dollar"))  # type: ignore[no-untyped-call]
_PASSING_FAULTS = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.InvalidTransactionStateError,
    asyncpg.TransactionRollbackError,
)


class _Transaction(Queries):
    compiler = _COMPILER

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    async def _fetch(self, sql: str, arguments: list[object]) -> Sequence[Row]:
        rows: Sequence[Row] = await self._connection.fetch(sql, *arguments)
        return rows


class _PostgreSQL(Database):
    compiler = _COMPILER

    def __init__(self, pool: Any) -> None:
        self._pool = pool

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Queries]:
        try:
            async with self._pool.acquire() as connection, connection.transaction():
                yield _Transaction(connection)
        except _PASSING_FAULTS as error:
            raise _unavailable(error) from error

    async def _fetch(self, sql: str, arguments: list[object]) -> Sequence[Row]:
        try:
            rows: Sequence[Row] = await self._pool.fetch(sql, *arguments)
        except _PASSING_FAULTS as error:
            raise _unavailable(error) from error
        return rows


def dsn_of(settings: Settings) -> str:
    url = settings.database_url.get_secret_value() if settings.database_url else ""
    if not url.startswith(("postgresql://", "postgres://")):
        raise StartupError("REPASSE_DATABASE_URL must start with postgresql://; leave it unset to use SQLite")
    return url


@asynccontextmanager
async def open_postgresql(settings: Settings) -> AsyncIterator[Database]:
    pool = await asyncpg.create_pool(
        dsn_of(settings),
        min_size=1,
        max_size=settings.database_connections,
        timeout=TIMEOUT_SECONDS,
        command_timeout=TIMEOUT_SECONDS,
        reset=_keep_session,
        server_settings={
            "application_name": "repasse",
            # A frozen replica must lose its row locks before its leases run out.
            "idle_in_transaction_session_timeout": str(int(settings.lease_seconds * 1000 * 2 / 3)),
        },
    )
    try:
        yield _PostgreSQL(pool)
    finally:
        pool.terminate()


async def _keep_session(connection: object) -> None:
    """No statement changes a session's state, so the pool's round trip to reset it is saved."""


def _unavailable(error: Exception) -> Unavailable:
    return Unavailable(f"the database did not answer ({type(error).__name__}); try again")
