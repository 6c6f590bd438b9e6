"""Finds the conversations that have an approval pending. The approvals themselves are in their rows."""

from sqlalchemy import bindparam, tuple_

from ...runtime.database import Queries
from ..conversations import storage as conversations
from ..conversations.state import State

c = conversations.c
_AFTER = tuple_(c.approval_at, c.id) > tuple_(
    bindparam("since", type_=c.approval_at.type), bindparam("after", type_=c.id.type)
)
_WAITING = (
    conversations.STATE.where(c.workspace == bindparam("workspace"), c.approval_at.is_not(None), _AFTER)
    .order_by(c.approval_at, c.id)
    .limit(bindparam("limit"))
)


async def waiting(queries: Queries, workspace: str, since: int, after: str, limit: int) -> list[State]:
    """The longest wait first, going on from a time and an id."""
    rows = await queries.rows(_WAITING, workspace=workspace, since=since, after=after, limit=limit)
    return conversations.states_in(rows)
