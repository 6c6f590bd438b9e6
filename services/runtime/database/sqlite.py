"""SQLite: one file and one connection for each service, on a thread of its own."""

import asyncio
import json
import shutil
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Column, Update
from sqlalchemy.dialects import sqlite

from ..errors import Unavailable
from ..settings import Settings
from ..times import now_microseconds
from .expressions import insert
from .queries import Compiler, Database, Duplicate, Merge, NewRow, Queries, Row, Transaction, insert_into, merging

Value = TypeVar("Value")

_COMPILER = Compiler(sqlite.dialect())
_DISK_FAULTS = sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY
_LEAST_FREE_BYTES = 1 << 20
# These blame the file, the disk or another process, and not the statement.
_PASSING_FAULTS = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_PROTOCOL,
    *_DISK_FAULTS,
)
_BUSY_MILLISECONDS = 5_000
_OPEN: set["_SQLite"] = set()


class _Connection:
    def __init__(self, path: Path, note_full: Callable[[object], None] = lambda _: None) -> None:
        self._note_full = note_full
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="sqlite")
        self._sqlite = sqlite3.connect(path, isolation_level=None, check_same_thread=False, cached_statements=512)
        self._sqlite.row_factory = sqlite3.Row
        self._sqlite.create_function("now_microseconds", 0, now_microseconds)
        # `secure_delete` overwrites what an erasure deletes.
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
            self._sqlite.execute(f"PRAGMA {pragma}")

    async def _fetch(self, sql: str, arguments: list[object]) -> Sequence[Row]:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._execute, sql, arguments)

    async def update_and_insert(self, update: Update, parameters: Mapping[str, object], rows: Sequence[NewRow]) -> bool:
        inserts = [_COMPILER.bind(insert_into(table), values) for table, values in rows]
        work = partial(self._update_and_insert, _COMPILER.bind(update, parameters), inserts)
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    def _update_and_insert(self, update: tuple[str, list[object]], inserts: list[tuple[str, list[object]]]) -> bool:
        # Outside a transaction, a savepoint is one.
        self._execute("SAVEPOINT together", [])
        try:
            found = bool(self._execute(*update))
            for statement in inserts if found else ():
                self._execute(*statement)
            self._execute("RELEASE together", [])
        except Exception as error:
            self._sqlite.rollback()
            if isinstance(error, sqlite3.IntegrityError) and error.sqlite_errorcode == sqlite3.SQLITE_CONSTRAINT_UNIQUE:
                raise Duplicate from error
            raise
        return found

    async def commit_with(self, rows: Sequence[NewRow]) -> None:
        statements = [*(_COMPILER.bind(insert_into(table), values) for table, values in rows), ("COMMIT", [])]
        await asyncio.get_running_loop().run_in_executor(self._thread, list, starmap(self._execute, statements))

    def _execute(self, sql: str, arguments: list[object]) -> Sequence[Row]:
        values = [json.dumps(value) if isinstance(value, list) else value for value in arguments]
        return self._checked(lambda: self._sqlite.execute(sql, values).fetchall())

    async def on_thread(self, work: Callable[[sqlite3.Connection], Value]) -> Value:
        return await asyncio.get_running_loop().run_in_executor(
            self._thread, self._checked, partial(work, self._sqlite)
        )

    def _checked(self, work: Callable[[], Value]) -> Value:
        try:
            return work()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF in _DISK_FAULTS:
                self._note_full(error)
            if error.sqlite_errorcode & 0xFF in _PASSING_FAULTS:
                raise Unavailable(f"the database did not answer ({error}); try again") from error
            raise

    async def empty_log(self) -> None:
        """A write-ahead log keeps a page's old contents until it is cut."""
        if await asyncio.get_running_loop().run_in_executor(self._thread, self._checkpoint):
            raise Unavailable("another program is reading the database, so its log still holds deleted rows; try again")

    def _checkpoint(self) -> bool:
        """Says whether a reader kept it from finishing. Turns wait meanwhile, so it does not wait for long."""
        self._execute("PRAGMA busy_timeout = 200", [])
        try:
            return bool(self._execute("PRAGMA wal_checkpoint(TRUNCATE)", [])[0][0])
        finally:
            self._execute(f"PRAGMA busy_timeout = {_BUSY_MILLISECONDS}", [])

    def roll_back(self) -> None:
        """Needs no waiting for, and so cannot be cancelled: the thread runs it before any later statement."""
        self._thread.submit(self._sqlite.rollback)

    def close(self) -> None:
        self._thread.submit(self._sqlite.close)
        self._thread.shutdown()


class _Transaction(Transaction):
    compiler = _COMPILER

    def __init__(self, connection: _Connection) -> None:
        super().__init__()
        self._connection = connection

    async def _fetch(self, sql: str, arguments: list[object]) -> Sequence[Row]:
        return await self._connection._fetch(sql, arguments)

    async def update_and_insert(self, update: Update, parameters: Mapping[str, object], rows: Sequence[NewRow]) -> bool:
        return await self._connection.update_and_insert(update, parameters, rows)

    async def insert_many(self, columns: Sequence[Column[Any]], rows: Sequence[Row], merge: Merge | None) -> None:
        table = columns[0].table
        sql, _ = _COMPILER.bind(merging(insert(table), table, merge), dict.fromkeys(column.name for column in columns))
        await self._connection.on_thread(lambda file: file.executemany(sql, map(tuple, rows)))

    async def _open_cursor(self, sql: str, arguments: list[object]) -> Callable[[int], Awaitable[Sequence[Row]]]:
        cursor = await self._connection.on_thread(lambda file: file.execute(sql, arguments))
        return lambda count: self._connection.on_thread(lambda _: cursor.fetchmany(count))


class _SQLite(Database):
    compiler = _COMPILER

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._folder, self._connection = path.parent, _Connection(path, self.note_full)
        self._lock = asyncio.Lock()
        _OPEN.add(self)

    def is_ready(self) -> bool:
        with suppress(OSError):
            if shutil.disk_usage(self._folder).free < _LEAST_FREE_BYTES:
                self.note_full("it has less than 1 MB free")
        return super().is_ready()

    async def overwrite_deleted(self) -> None:
        """In each file that this process has open, since what passed through the channels' inbox is in its log too."""
        for database in [one for one in _OPEN if one._folder == self._folder]:
            async with database._lock:
                if database in _OPEN:
                    await database._connection.empty_log()

    def close(self) -> None:
        _OPEN.discard(self)
        self._connection.close()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Queries]:
        async with self._lock:
            try:
                await self._connection._fetch("BEGIN IMMEDIATE", [])
                yield (transaction := _Transaction(self._connection))
                await self._connection.commit_with(transaction.last_rows())
            except BaseException:
                self._connection.roll_back()
                raise
        for topic in transaction.topics:
            self.announce(topic)

    async def _fetch(self, sql: str, arguments: list[object]) -> Sequence[Row]:
        async with self._lock:
            return await self._connection._fetch(sql, arguments)

    async def update_and_insert(self, update: Update, parameters: Mapping[str, object], rows: Sequence[NewRow]) -> bool:
        async with self._lock:
            return await self._connection.update_and_insert(update, parameters, rows)


def path_of(settings: Settings, service: str) -> Path:
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    return settings.data_dir / f"{service}.db"


@asynccontextmanager
async def open_sqlite(settings: Settings, service: str) -> AsyncIterator[Database]:
    with closing(_SQLite(path_of(settings, service))) as database:
        yield database


@asynccontextmanager
async def sqlite_transactions(
    settings: Settings, services: Sequence[str], *, writes: bool
) -> AsyncIterator[Mapping[str, Transaction]]:
    """One on each service's file, all from the same instant: they start while nothing can write to any.

    The first service's commits last.
    """
    with ExitStack() as stack:

        def connect() -> list[_Connection]:
            return [stack.enter_context(closing(_Connection(path_of(settings, name)))) for name in services]

        own = connect()
        locks = own if writes else connect()
        await _on_each(locks, "BEGIN IMMEDIATE")
        if not writes:
            await _on_each(own, "BEGIN", "SELECT count(*) FROM sqlite_master")
            await _on_each(locks, "ROLLBACK")
        yield dict(zip(services, map(_Transaction, own), strict=True))
        await _on_each(reversed(own), "COMMIT")


async def _on_each(connections: Iterable[_Connection], *statements: str) -> None:
    for connection in connections:
        for statement in statements:
            await connection._fetch(statement, [])
