"""Jobs' rows. A job is there until it has succeeded or spent its attempts."""

from typing import NamedTuple

from sqlalchemy import BigInteger, bindparam, delete, func, select, update

from ..runtime.database import NOW, NewRow, Queries, among, insert
from ..runtime.ids import new_id
from .tables import jobs

c = jobs.c
_LATER = NOW + bindparam("wait", type_=BigInteger)

_RANK = func.row_number().over(partition_by=c.workspace, order_by=c.due_at).label("rank")
_RANKED = select(c.id, c.workspace, c.kind, c.due_at, _RANK).where(c.due_at <= NOW, among(c.kind, "kinds")).subquery()
_DUE = (
    select(_RANKED.c.id, _RANKED.c.workspace, _RANKED.c.kind)
    .order_by(_RANKED.c.rank, _RANKED.c.due_at)
    .limit(bindparam("limit"))
)
_TAKE = (
    update(jobs)
    .where(c.id == bindparam("id"), c.due_at <= NOW)
    .values(due_at=_LATER, attempts=c.attempts + 1)
    .returning(c.id, c.workspace, c.kind, c.subject, c.attempts, c.due_at)
)
_HELD = c.id == bindparam("id"), c.due_at == bindparam("lease_until")
_PUT_OFF = update(jobs).where(*_HELD).values(due_at=_LATER, attempts=bindparam("spent"))
_ADD_ONCE = insert(jobs).values(due_at=_LATER).on_conflict_do_nothing()
_END = delete(jobs).where(*_HELD)


class Job(NamedTuple):
    id: str
    workspace: str
    kind: str
    subject: str
    attempts: int
    """With this one."""
    lease_until: int
    """Each taking gives another, so it also shows who holds the job."""


def new_row(workspace: str, kind: str, subject: str, due_at: int) -> NewRow:
    return jobs, {"id": new_id("job"), "workspace": workspace, "kind": kind, "subject": subject, "due_at": due_at}


async def add_once(queries: Queries, workspace: str, kind: str, wait: int) -> None:
    """A job about a whole workspace, unless it has one of the kind."""
    await queries.run(_ADD_ONCE, id=f"job_{kind}_{workspace}", workspace=workspace, kind=kind, wait=wait)


async def due(queries: Queries, kinds: list[str], limit: int) -> list[tuple[str, str, str]]:
    """The id, workspace and kind of each, with the workspaces taking turns."""
    return [(row["id"], row["workspace"], row["kind"]) for row in await queries.rows(_DUE, kinds=kinds, limit=limit)]


async def take(queries: Queries, id_: str, lease: int) -> Job | None:
    """None if another replica was first."""
    row = await queries.row(_TAKE, id=id_, wait=lease)
    return None if row is None else Job(*row)


async def put_off(queries: Queries, job: Job, wait: int, spent: int) -> None:
    await queries.run(_PUT_OFF, id=job.id, lease_until=job.lease_until, wait=wait, spent=spent)


async def end(queries: Queries, job: Job) -> None:
    await queries.run(_END, id=job.id, lease_until=job.lease_until)
