"""Statements, compiled once and then run straight on the driver.

SQLAlchemy's own execution costs more CPU than the rest of a turn's storage together. So columns hold only what both
drivers pass as it is (text, integers, bytes and booleans), and their defaults live in the database.
"""

import logging
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from functools import cache
from typing import Any, Protocol, TypeVar, cast
from weakref import WeakKeyDictionary

from prometheus_client import Counter
from sqlalchemy import BindParameter, ClauseElement, Column, ColumnElement, Dialect, Insert, Table, Update, insert
from sqlalchemy.dialects import postgresql
from sqlalchemy.sql import visitors
from sqlalchemy.sql.compiler import SQLCompiler

log = logging.getLogger(__name__)

_FULL_SECONDS = 15
_BATCH_ROWS, _BATCH_BYTES = 1_000, 4 << 20
_WRITE_FAULTS = Counter(
    "repasse_database_write_faults", "Writes that failed for a full or faulty disk, in a service that has a database"
)


class Row(Protocol):
    def __getitem__(self, column: str | int, /) -> Any: ...

    def __iter__(self) -> Iterator[Any]: ...


NewRow = tuple[Table, Mapping[str, object]]
Merge = Callable[[Any, Any], Mapping[str, ColumnElement[Any]]]
"""Takes the columns of a row that is there and of one that comes, and gives those to set."""


class DeferredInserts(Protocol):
    """What a transaction gathers as it goes, and inserts as it commits."""

    def rows(self) -> Iterable[NewRow]:
        """Their values are text, bytes or integers."""


Kind = TypeVar("Kind", bound=DeferredInserts)


class Duplicate(Exception):
    """A new row breaks a unique index."""


class Queries(ABC):
    """Runs statements. Parameters fill the statement's `bindparam`s; any others are columns to insert or to set."""

    compiler: "Compiler"

    async def rows(self, statement: ClauseElement, /, **parameters: object) -> Sequence[Row]:
        return await self._fetch(*self.compiler.bind(statement, parameters))

    async def row(self, statement: ClauseElement, /, **parameters: object) -> Row | None:
        rows = await self._fetch(*self.compiler.bind(statement, parameters))
        return rows[0] if rows else None

    async def one(self, statement: ClauseElement, /, **parameters: object) -> Row:
        """The row of a statement that always has exactly one."""
        (row,) = await self._fetch(*self.compiler.bind(statement, parameters))
        return row

    async def run(self, statement: ClauseElement, /, **parameters: object) -> None:
        await self._fetch(*self.compiler.bind(statement, parameters))

    @abstractmethod
    async def update_and_insert(self, update: Update, parameters: Mapping[str, object], rows: Sequence[NewRow]) -> bool:
        """Inserts the rows only if the update finds its one row, atomically and in one round trip. Raises Duplicate.

        The update must have `returning`, and a `bindparam` for each value.
        """

    def deferred_inserts(self, kind: type[Kind]) -> Kind:
        """The transaction's one of this kind. Its rows share the commit's round trip."""
        raise TypeError("only a transaction has deferred inserts")

    @abstractmethod
    def announce(self, topic: str) -> None:
        """Tells the database's `listeners`, once what has been written is committed."""

    @abstractmethod
    async def _fetch(self, sql: str, arguments: list[object]) -> Sequence[Row]: ...


class Transaction(Queries):
    def __init__(self) -> None:
        self._deferred: dict[type, Any] = {}
        self.topics: set[str] = set()

    def deferred_inserts(self, kind: type[Kind]) -> Kind:
        if kind not in self._deferred:
            self._deferred[kind] = kind()
        return cast(Kind, self._deferred[kind])

    def announce(self, topic: str) -> None:
        self.topics.add(topic)

    async def batches(self, statement: ClauseElement, /, **parameters: object) -> AsyncIterator[Sequence[Row]]:
        """Any number of rows, a few megabytes at a time."""
        fetch, count, largest = await self._open_cursor(*self.compiler.bind(statement, parameters)), 1, 1
        while rows := await fetch(count):
            yield rows
            largest = max(largest, *(sum(map(sys.getsizeof, row)) for row in rows))
            count = max(1, min(2 * count, _BATCH_ROWS, _BATCH_BYTES // largest))

    @abstractmethod
    async def insert_many(self, columns: Sequence[Column[Any]], rows: Sequence[Row], merge: Merge | None) -> None:
        """The rows may come from either kind of database. With no `merge`, one that is there already is an error."""

    @abstractmethod
    async def _open_cursor(self, sql: str, arguments: list[object]) -> Callable[[int], Awaitable[Sequence[Row]]]: ...

    def last_rows(self) -> list[NewRow]:
        return [row for deferred_inserts in self._deferred.values() for row in deferred_inserts.rows()]


class Database(Queries):
    """Each statement run here commits by itself. A fault that may pass raises `Unavailable`."""

    def __init__(self) -> None:
        self.listeners: set[Callable[[str], None]] = set()
        """They hear only of this process's writes."""
        self._full_until = 0.0

    def announce(self, topic: str) -> None:
        for listener in self.listeners:
            listener(topic)

    def is_ready(self) -> bool:
        """Whether it takes writes, as far as is known."""
        return time.monotonic() >= self._full_until

    async def overwrite_deleted(self) -> None:
        """Leaves no copy of a deleted row in the files. PostgreSQL does that in its own time."""

    def note_full(self, why: object) -> None:
        """Reads go on working, so only a write that fails shows this."""
        if time.monotonic() >= self._full_until:
            log.error("the database cannot write, and its disk may be full: %s", why)
        self._full_until = time.monotonic() + _FULL_SECONDS
        _WRITE_FAULTS.inc()

    @abstractmethod
    def transaction(self) -> AbstractAsyncContextManager[Queries]:
        """Commits when the block ends, or rolls back if it raises.

        Inside it, use only what it yields, and wait for nothing else: on SQLite it holds the service's one connection.
        """


@cache
def insert_into(table: Table) -> Insert:
    return insert(table)


def merging(statement: postgresql.Insert, table: Table, merge: Merge | None) -> Insert:
    if merge is None:
        return statement
    if changes := merge(table.c, statement.excluded):
        return statement.on_conflict_do_update(index_elements=table.primary_key.columns, set_=changes)
    return statement.on_conflict_do_nothing()


class Compiler:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._compiled: WeakKeyDictionary[ClauseElement, dict[tuple[str, ...], tuple[str, dict[str, Any], list[str]]]]
        self._compiled = WeakKeyDictionary()

    def bind(self, statement: ClauseElement, parameters: Mapping[str, object]) -> tuple[str, list[object]]:
        forms, names = self._compiled.setdefault(statement, {}), tuple(parameters)
        if names not in forms:
            forms[names] = self._compile(statement, set(names))
        sql, constants, order = forms[names]
        return sql, [parameters[name] if name in parameters else constants[name] for name in order]

    def _compile(self, statement: ClauseElement, names: set[str]) -> tuple[str, dict[str, Any], list[str]]:
        bound = {part.key for part in visitors.iterate(statement) if isinstance(part, BindParameter)}
        compiled = cast(SQLCompiler, statement.compile(dialect=self._dialect, column_keys=sorted(names - bound)))
        constants = {name: bind.effective_value for bind, name in compiled.bind_names.items() if not bind.required}
        order = list(compiled.positiontup or ())
        if unused := names - set(order):
            raise TypeError(f"the statement takes no {sorted(unused)}: {compiled}")
        return compiled.string, constants, order
