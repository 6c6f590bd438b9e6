"""PostgreSQL, through a pool of asyncpg connections: straight to the server, or through a pooler such as PgBouncer."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, NoReturn

import asyncpg
from sqlalchemy import Boolean, Column, Table, bindparam, func, select
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg

from ..errors import StartupError, Unavailable
from ..ids import new_id
from ..retry import while_unavailable
from ..settings import Settings
from ..tasks import Tasks
from .expressions import insert
from .joined_writes import commit_with, update_and_insert
from .queries import Compiler, Database, Merge, Queries, Row, Transaction, merging
from .urls import DatabaseUrl

log = logging.getLogger(__name__)

_STATEMENT_SECONDS = 30
_CHECK_SECONDS = 5
_SILENT_SECONDS = 15
_COMPILER = Compiler(PGDialect_asyncpg(paramstyle="numeric_dollar"))  # type: ignore[no-untyped-call]
_FAULTS = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)
_READ_ONLY, _DISK_FULL = "25006", "53100"
# The SQLSTATEs, and classes of them, that blame the moment and not the statement.
_PASSING = (
    "08",  # the connection, and whatever PgBouncer itself reports
    _READ_ONLY,
    "25P03",  # idle for too long in a transaction
    "25P04",  # the transaction's timeout
    "28",  # a login that a pooler made on our behalf
    "40",  # a deadlock, or a conflict with recovery
    "53",  # no disk, memory or connections left
    "55006",  # in use
    "55P03",  # the lock's timeout
    "57",  # the statement's timeout, a shutdown, or an operator
    "58",  # the server's own input and output
)
# The idle timeout misses a replica that froze inside a statement, as between preparing it and running it.
_CHECK = """
    SELECT current_setting('transaction_read_only') = 'off', count(pg_terminate_backend(pid)) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = session_user
    AND application_name IN ('repasse', current_setting('application_name'))
    AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')
    AND state_change < now() - make_interval(secs => $1)
"""


class _Transaction(Transaction):
    compiler = _COMPILER
    update_and_insert = update_and_insert

    def __init__(self, connection: Any) -> None:
        super().__init__()
        self._connection = connection

    async def _fetch(self, sql: str, arguments: list[object]) -> Sequence[Row]:
        rows: Sequence[Row] = await self._connection.fetch(sql, *arguments)
        return rows

    async def insert_many(self, columns: Sequence[Column[Any]], rows: Sequence[Row], merge: Merge | None) -> None:
        """In one statement, so that a trigger on the table runs once."""
        table = columns[0].table
        arrays = (func.unnest(bindparam(f"all_{one.name}", type_=ARRAY(type(one.type)))) for one in columns)
        statement = merging(insert(table).from_select(columns, select(*arrays)), table, merge)
        values = {
            f"all_{column.name}": [bool(cell) for cell in cells] if isinstance(column.type, Boolean) else cells
            for column, cells in zip(columns, zip(*rows, strict=True), strict=True)
        }
        await self.run(statement, **values)

    async def _open_cursor(self, sql: str, arguments: list[object]) -> Callable[[int], Awaitable[Sequence[Row]]]:
        """The driver's own cursor needs a prepared statement, which a pooler may not carry."""
        await self._fetch(f"DECLARE {(name := new_id('cursor'))} NO SCROLL CURSOR FOR {sql}", arguments)
        return lambda count: self._fetch(f"FETCH {count} FROM {name}", [])


class _PostgreSQL(Database):
    compiler = _COMPILER
    update_and_insert = update_and_insert

    def __init__(self, pool: Any, begin: str) -> None:
        super().__init__()
        self._pool, self._begin = pool, begin
        self._trouble, self._answered_at = "", time.monotonic()

    def is_ready(self) -> bool:
        # A server that hangs fails no check for a long while: the check waits in the pool behind the other statements.
        return super().is_ready() and not self._trouble and time.monotonic() - self._answered_at < _SILENT_SECONDS

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Queries]:
        try:
            async with self._pool.acquire() as connection:
                try:
                    await connection.execute(self._begin)
                    yield (transaction := _Transaction(connection))
                    await connection.execute(commit_with(transaction.last_rows()))
                except BaseException:
                    await _roll_back(connection)
                    raise
        except _FAULTS as error:
            await self._raise(error)
        self._answered_at = time.monotonic()
        for topic in transaction.topics:
            self.announce(topic)

    async def _fetch(self, sql: str, arguments: list[object], seconds: float | None = None) -> Sequence[Row]:
        try:
            rows: Sequence[Row] = await self._pool.fetch(sql, *arguments, timeout=seconds)
        except _FAULTS as error:
            await self._raise(error)
        self._answered_at = time.monotonic()
        return rows

    async def watch(self, longest_silence: float) -> NoReturn:
        """Ends the sessions of frozen replicas, and learns on the way whether the database takes writes."""
        while True:
            await asyncio.sleep(min(longest_silence / 2, 1 if self._trouble else _CHECK_SECONDS))
            try:
                ((writable, _),) = await self._fetch(_CHECK, [longest_silence], _CHECK_SECONDS)
            except Unavailable as error:
                self._report(repr(error.__cause__))
            except _FAULTS:
                # It answered, so it is there. The role may lack the right to end a session.
                log.exception("cannot end the sessions of frozen replicas")
                self._answered_at = time.monotonic()
                self._report("")
            else:
                self._report("" if writable else "it is read-only")
                if not writable:
                    await self._pool.expire_connections()

    def _report(self, trouble: str) -> None:
        if trouble and not self._trouble:
            log.warning("the database is not ready: %s", trouble)
        elif self._trouble and not trouble:
            log.info("the database is ready again")
        self._trouble = trouble

    async def _raise(self, error: Exception) -> NoReturn:
        if not _is_passing(error):
            raise error
        if getattr(error, "sqlstate", None) == _DISK_FULL:
            self.note_full(type(error).__name__)
        if getattr(error, "sqlstate", None) == _READ_ONLY:
            # After a failover the name leads to the new primary, but open connections stay with the old one.
            await self._pool.expire_connections()
        raise _unavailable(error) from error


@asynccontextmanager
async def open_postgresql(settings: Settings) -> AsyncIterator[Database]:
    url = DatabaseUrl.of(settings)
    # A frozen replica must lose its row locks before its leases run out.
    longest_silence = settings.lease_seconds * 2 / 3
    name, milliseconds = "idle_in_transaction_session_timeout", int(longest_silence * 1000)
    options: dict[str, Any]
    if await _is_pooled(url):
        # A pooler may give each transaction another session, so nothing is kept in one.
        begin, options = f"BEGIN; SET LOCAL {name} = {milliseconds}", {}
    else:
        begin, options = "BEGIN", {"server_settings": {name: str(milliseconds)}, "statement_cache_size": 512}
    pool = await asyncpg.create_pool(
        connect=partial(_connect, url, options),
        # With a floor, the pool logs a traceback for every try to reconnect while the database restarts.
        min_size=0,
        max_size=settings.database_connections,
        reset=_keep_session,
    )
    database = _PostgreSQL(pool, begin)
    try:
        async with Tasks() as tasks:
            tasks.start(database.watch(longest_silence))
            yield database
    finally:
        pool.terminate()


@asynccontextmanager
async def postgresql_transaction(
    settings: Settings, *, writes: bool, locked: Sequence[Table] = ()
) -> AsyncIterator[Transaction]:
    """It may take any time, and sees one instant unless it `writes`. Others can only read the `locked`."""
    try:
        # Under another name, or `watch` would take it for a frozen replica's.
        connection = await DatabaseUrl.of(settings).connect({"application_name": "repasse backup"})
        try:
            await _begin(connection, "BEGIN" if writes else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", locked)
            yield _Transaction(connection)
            await connection.execute("COMMIT")
        finally:
            connection.terminate()
    except (ConnectionError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        raise Unavailable(f"the database failed: {error}") from error


async def _begin(connection: Any, begin: str, locked: Sequence[Table]) -> None:
    """Locks are tried for less time than it takes to find a deadlock, so that no service's transaction pays for one."""
    limits = ("statement_timeout", "idle_in_transaction_session_timeout", "lock_timeout")
    steps = [begin, *(f"SET LOCAL {name} = 0" for name in limits)]
    if locked:
        names = ", ".join(table.name for table in locked)
        steps += "SET LOCAL lock_timeout = 300", f"LOCK {names} IN EXCLUSIVE MODE", "SET LOCAL lock_timeout = 0"

    async def attempt() -> None:
        try:
            await connection.execute("; ".join(steps))
        except (asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError):
            await connection.execute("ROLLBACK")
            raise Unavailable("the database is too busy to lock; try again, or stop the services") from None

    await while_unavailable(attempt, _STATEMENT_SECONDS)


async def _is_pooled(url: DatabaseUrl) -> bool:
    """A server names its own process when it greets a client. A pooler, which has none to name yet, makes one up."""
    if url.pooled is not None:
        return url.pooled
    try:
        connection = await url.connect(command_timeout=_STATEMENT_SECONDS)
        try:
            return bool(await connection.fetchval("SELECT pg_backend_pid()") != connection.get_server_pid())
        finally:
            await connection.close()
    except _FAULTS as error:
        raise StartupError(f"cannot open the database: {error!r}; check REPASSE_DATABASE_URL") from error


async def _connect(url: DatabaseUrl, options: dict[str, Any], *_: object, **pools_own: object) -> Any:
    """The URL worked at the start, so whatever refuses it now can be mended while callers wait."""
    try:
        return await url.connect(command_timeout=_STATEMENT_SECONDS, **options)
    except _FAULTS as error:
        raise _unavailable(error) from error


async def _roll_back(connection: Any) -> None:
    """A connection that cannot roll back is ended, which does it too."""
    try:
        await connection.execute("ROLLBACK")
    except _FAULTS:
        with suppress(asyncpg.InterfaceError):
            connection.terminate()


async def _keep_session(connection: object) -> None:
    """No statement changes a session's state, so the pool's round trip to reset it is saved."""


def _is_passing(error: Exception) -> bool:
    if isinstance(error, asyncpg.PostgresError):
        return str(error.sqlstate).startswith(_PASSING)
    # The driver's own errors are about the connection, but for a value that it cannot send.
    return isinstance(error, OSError) or not isinstance(error, ValueError)


def _unavailable(error: Exception) -> Unavailable:
    return Unavailable(f"the database did not answer ({type(error).__name__}); try again")
