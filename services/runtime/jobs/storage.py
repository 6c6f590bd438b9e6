"""A service's table of jobs.

While a job runs, `due_at` is the end of its lease. Each claim gives it a new fence, and only the holder of the current
one can change it. Jobs with one `ordering_key` run one at a time, by `position` and then by age.
"""

from typing import NamedTuple

from sqlalchemy import (
    BigInteger,
    Column,
    Index,
    LargeBinary,
    MetaData,
    Table,
    Text,
    bindparam,
    delete,
    exists,
    func,
    select,
    tuple_,
    update,
)

from ..database import NOW, NewRow, Queries, among, greatest, insert
from ..database.columns import number_column, partial_index, text_column
from ..times import SECOND

_LATER = NOW + bindparam("wait", type_=BigInteger)


class Job(NamedTuple):
    id: str
    fence: int
    attempts: int
    """With this one."""
    workspace: str = ""
    kind: str = ""
    subject: str = ""
    """An id or a name, and never a contact's data."""
    body: bytes | None = None
    age: float = 0
    """In seconds."""


class Jobs:
    def __init__(self, metadata: MetaData, service: str, *, keep_finished: bool = False) -> None:
        """With `keep_finished`, a job leaves a blank row, and so is not added again."""
        name = f"{service}_jobs"
        self.table = table = Table(
            name,
            metadata,
            Column("id", Text, primary_key=True),
            *map(text_column, ("workspace", "kind", "subject")),
            *map(number_column, ("attempts", "fence", "position", "create_time")),
            Column("due_at", BigInteger, nullable=keep_finished, server_default=None if keep_finished else "0"),
            Column("ordering_key", Text),
            Column("body", LargeBinary),
            partial_index(f"{name}_due", "due_at", where="due_at IS NOT NULL"),
            partial_index(f"{name}_next", "workspace", "due_at", where="due_at IS NOT NULL"),
            partial_index(f"{name}_order", "ordering_key", "position", "create_time", where="ordering_key IS NOT NULL"),
            *[Index(f"{name}_age", "create_time")] * keep_finished,
        )
        c, other = table.c, table.alias("other").c
        due = c.due_at <= NOW, among(c.kind, "kinds")
        earlier = tuple_(other.position, other.create_time, other.id) < tuple_(c.position, c.create_time, c.id)
        first = (
            select(c.id)
            .where(
                c.workspace == bindparam("owner"), *due, ~exists().where(other.ordering_key == c.ordering_key, earlier)
            )
            .order_by(c.due_at)
            .limit(bindparam("limit"))
            .with_for_update(skip_locked=True)
            .cte("first_due")
        )
        held = c.id == bindparam("job"), c.fence == bindparam("held")
        self._add = insert(table).values(create_time=NOW, due_at=_LATER).on_conflict_do_nothing()
        self._due = select(c.workspace).where(*due).group_by(c.workspace).order_by(func.min(c.due_at))
        # The fence is a time too, so that a job that is added again under its id repeats none.
        self._claim = (
            update(table)
            .where(c.id.in_(select(first.c.id)))
            .values(due_at=_LATER, attempts=c.attempts + 1, fence=greatest(c.fence + 1, NOW))
            .returning(c.id, c.fence, c.attempts, c.workspace, c.kind, c.subject, c.body, NOW - c.create_time)
        )
        self._set = update(table).where(*held).returning(c.id)
        self._renew = self._set.values(due_at=_LATER)
        self._postpone = self._renew.values(fence=c.fence + 1)
        self._requeue = self._postpone.values(position=_LATER)
        blank = self._set.values(due_at=None, ordering_key=None, body=None, fence=c.fence + 1)
        self._finish = blank if keep_finished else delete(table).where(*held).returning(c.id)
        self._cancel = delete(table).where(c.id == bindparam("job"))

    def new_row(self, id_: str, workspace: str, kind: str, subject: str, due_at: int) -> NewRow:
        """For a statement that adds the job together with what causes it."""
        about = {"id": id_, "workspace": workspace, "kind": kind, "subject": subject}
        return self.table, {**about, "due_at": due_at, "create_time": due_at}

    async def add(
        self, queries: Queries, id_: str, workspace: str, kind: str, wait: float = 0, **columns: object
    ) -> None:
        """Unless a job has this id. `columns` may be `subject`, `body`, `ordering_key` and `position`."""
        await queries.run(self._add, id=id_, workspace=workspace, kind=kind, wait=int(wait * SECOND), **columns)

    async def cancel(self, queries: Queries, id_: str) -> None:
        await queries.run(self._cancel, job=id_)

    async def workspaces_due(self, queries: Queries, kinds: list[str]) -> list[str]:
        """The one that has waited longest comes first."""
        return [row[0] for row in await queries.rows(self._due, kinds=kinds)]

    async def claim(self, queries: Queries, workspace: str, kinds: list[str], lease: float) -> Job | None:
        """The attempt counts from now, so one that ends its process counts too."""
        row = await queries.row(self._claim, owner=workspace, kinds=kinds, limit=1, wait=int(lease * SECOND))
        return None if row is None else Job._make((*tuple(row)[:-1], row[-1] / SECOND))

    # Each of these says whether the job was still held, and changes nothing if it was not.

    async def renew(self, queries: Queries, job: Job, lease: float) -> bool:
        return bool(await queries.rows(self._renew, job=job.id, held=job.fence, wait=int(lease * SECOND)))

    async def save(self, queries: Queries, job: Job, body: bytes) -> bool:
        return bool(await queries.rows(self._set, job=job.id, held=job.fence, body=body))

    async def postpone(self, queries: Queries, job: Job, wait: float, attempts: int, *, requeue: bool = False) -> bool:
        """With `requeue`, the others of its `ordering_key` do not wait behind it."""
        statement = self._requeue if requeue else self._postpone
        return bool(
            await queries.rows(statement, job=job.id, held=job.fence, wait=int(wait * SECOND), attempts=attempts)
        )

    async def finish(self, queries: Queries, job: Job) -> bool:
        return bool(await queries.rows(self._finish, job=job.id, held=job.fence))
