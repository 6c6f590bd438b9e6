"""PostgreSQL, through a pool of asyncpg connections."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import asyncpg
from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg

from ..errors import StartupError, Unavailable
from ..settings import Settings
from .joined_writes import update_and_insert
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
_END_STALLED = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = session_user AND application_name = 'repasse'
    AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')
    AND state_change < now() - make_interval(secs => $1)
"""


class _Transaction(Queries):
    compiler = _COMPILER
    update_and_insert = update_and_insert

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    async def _fetch(self, sql: str, arguments: list[object]) -> Sequence[Row]:
        rows: Sequence[Row] = await self._connection.fetch(sql, *arguments)
        return rows


class _PostgreSQL(Database):
    compiler = _COMPILER
    update_and_insert = update_and_insert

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
    # A frozen replica must lose its row locks before its leases run out.
    longest_silence = settings.lease_seconds * 2 / 3
    pool = await asyncpg.create_pool(
        dsn_of(settings),
        # With a floor, the pool logs a traceback for every try to reconnect while the database restarts.
        min_size=0,
        max_size=settings.database_connections,
        timeout=TIMEOUT_SECONDS,
        command_timeout=TIMEOUT_SECONDS,
        reset=_keep_session,
        server_settings={
            "application_name": "repasse",
            "idle_in_transaction_session_timeout": str(int(longest_silence * 1000)),
        },
    )
    sweeping = asyncio.create_task(_end_stalled_sessions(pool, longest_silence))
    try:
        yield _PostgreSQL(pool)
    finally:
        sweeping.cancel()
        await asyncio.wait([sweeping])
        pool.terminate()


async def _end_stalled_sessions(pool: Any, seconds: float) -> None:
    """The idle timeout misses a replica that froze inside a statement, as between preparing it and running it."""
    while True:
        await asyncio.sleep(seconds / 2)
        with suppress(*_PASSING_FAULTS):
            await pool.execute(_END_STALLED, seconds)


async def _keep_session(connection: object) -> None:
    """No statement changes a session's state, so the pool's round trip to reset it is saved."""


def _unavailable(error: Exception) -> Unavailable:
    return Unavailable(f"the database did not answer ({type(error).__name__}); try again")
