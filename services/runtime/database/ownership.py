"""Which of a service's rows are a workspace's. Deleting a workspace, a backup and a restore all go by this."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from sqlalchemy import (
    ClauseElement,
    Column,
    ColumnElement,
    MetaData,
    Table,
    Text,
    bindparam,
    delete,
    select,
    tuple_,
)

from ..workspaces import with_sandbox
from .expressions import among
from .queries import Database, Merge, Transaction

OWNER = bindparam("owner", type_=Text)
"""The parameter that names the workspace. A sandbox twin is a workspace of its own here."""

_ROWS_AT_ONCE, _PARENTS_AT_ONCE = 500, 50


@dataclass(frozen=True)
class Ownership:
    """A row is the workspace's that its `workspace` column names, unless one of these says otherwise."""

    metadata: MetaData
    parents: Mapping[Column[Any], Table] = field(default_factory=dict)
    """A row goes with the one whose `id` is in this column."""
    others: Mapping[Table, ColumnElement[bool] | None] = field(default_factory=dict)
    """The rows of a table that are the `OWNER`'s by another rule. None: the table is the installation's."""
    rebuilt: Collection[Table] = ()
    """A backup leaves their rows out."""
    merged: Mapping[Table, Merge] = field(default_factory=dict)
    """A restore keeps the rows that they have."""
    restoring: Callable[[Transaction, str], AbstractAsyncContextManager[object]] = lambda *_: nullcontext()
    """What the service does around the replacing of one workspace's rows."""

    @property
    def tables(self) -> list[Table]:
        """Each comes after those that it refers to."""
        children = {column.table for column in self.parents}
        own = (table for table in self.metadata.sorted_tables if self.others.get(table, OWNER) is not None)
        return sorted(own, key=children.__contains__)

    def conditions(self, table: Table) -> Iterator[ColumnElement[bool]]:
        """Each finds some of the `OWNER`'s rows, and no two the same."""
        for column, parent in self.parents.items():
            if column.table is table:
                yield column.in_(select(parent.c.id).where(parent.c.workspace == OWNER))
        yield from self._direct(table)

    async def clear(self, transaction: Transaction, workspace: str) -> None:
        for table in reversed(self.tables):
            for condition in () if table in self.merged else self.conditions(table):
                await transaction.run(delete(table).where(condition), owner=workspace)

    async def purge(self, database: Database, workspace: str, *, sparing: Collection[Table] = ()) -> bool:
        """With its sandbox, in steps that keep no other workspace waiting. Says whether it found anything."""
        found = False
        for name, table in product(with_sandbox(workspace), reversed(self.tables)):
            for condition in () if table in sparing else self._direct(table):
                while await self._purge_some(database, table, condition, name):
                    found = True
        return found

    def _direct(self, table: Table) -> Iterator[ColumnElement[bool]]:
        if (condition := self.others.get(table)) is not None:
            yield condition
        elif not any(column.table is table for column in self.parents):
            yield table.c.workspace == OWNER

    async def _purge_some(self, database: Database, table: Table, condition: ColumnElement[bool], name: str) -> bool:
        """Parents go first, so that nothing can add to them while their children do."""
        children = [column for column, parent in self.parents.items() if parent is table]
        some = _some_of(table, condition, _PARENTS_AT_ONCE if children else _ROWS_AT_ONCE)
        async with database.transaction() as transaction:
            ids = [row[0] for row in await transaction.rows(some, owner=name)]
            for column in children if ids else ():
                await transaction.run(delete(column.table).where(among(column, "ids")), ids=ids)
        return bool(ids)


def _some_of(table: Table, condition: ColumnElement[bool], limit: int) -> ClauseElement:
    key = list(table.primary_key)
    some = select(*key).where(condition).limit(limit).correlate(None)
    return delete(table).where(tuple_(*key).in_(some)).returning(key[0])
