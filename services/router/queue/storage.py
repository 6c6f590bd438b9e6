"""Counts a workspace's queue, from the indexes that hold only those who wait."""

from sqlalchemy import bindparam, func, select, text

from repasse.v1.router_pb2 import CountQueueResponse

from ...runtime.database import Queries
from ...runtime.times import timestamp
from ..conversations.tables import QUEUED, UNREAD, conversations

c = conversations.c
_OWN = c.workspace == bindparam("workspace")
_BY_ASSIGNEE = select(c.assignee, func.count(), func.min(c.queued_at)).where(_OWN, text(QUEUED)).group_by(c.assignee)
_COUNT_UNREAD = select(func.count()).where(_OWN, text(UNREAD))


async def count(queries: Queries, workspace: str) -> CountQueueResponse:
    rows = await queries.rows(_BY_ASSIGNEE, workspace=workspace)
    counts = {assignee: waiting for assignee, waiting, _ in rows}
    return CountQueueResponse(
        waiting=sum(counts.values()),
        unassigned=counts.pop("", 0),
        assigned=counts,
        unread=(await queries.one(_COUNT_UNREAD, workspace=workspace))[0],
        waiting_since=timestamp(min(since for _, _, since in rows)) if rows else None,
    )
