"""Lists and counts a workspace's conversations, each way through an index that holds only those that match."""

from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Select, Text, bindparam, literal_column, text, tuple_

from repasse.v1.router_pb2 import ListConversationsRequest

from ...runtime.database import Queries
from .state import State
from .storage import STATE, states_in
from .tables import ASSIGNED, QUEUED, UNREAD, conversations

c = conversations.c
_OWN = c.workspace == bindparam("workspace")
_START = tuple_(bindparam("time", type_=BigInteger), bindparam("id", type_=Text))


class Filter(NamedTuple):
    paused: bool
    waiting: bool
    unread: bool
    assignee: str | None
    """Empty for those that nobody has, and None for all."""

    @classmethod
    def of(cls, request: ListConversationsRequest) -> "Filter":
        assignee = "" if request.unassigned_only else request.assignee or None
        return cls(request.paused_only, request.waiting_only, request.unread_only, assignee)

    def admits(self, state: State) -> bool:
        return (
            not state.continued_in
            and (state.paused or not self.paused)
            and (state.queued_at is not None or not self.waiting)
            and (state.unread or not self.unread)
            and self.assignee in (None, state.assignee)
        )


@cache
def _listing(paused: bool, waiting: bool, unread: bool, assigned: bool | None) -> Select[Any]:
    statement = STATE.where(_OWN).limit(bindparam("limit"))
    if waiting:
        statement = statement.where(text(QUEUED), tuple_(c.queued_at, c.id) > _START).order_by(c.queued_at, c.id)
    else:
        statement = statement.where(c.continued_in.is_(None), tuple_(c.last_message_at, c.id) < _START)
        statement = statement.order_by(c.last_message_at.desc(), c.id.desc())
    if assigned is not None:
        statement = statement.where(c.assignee == bindparam("assignee"))
    if assigned and not waiting:
        statement = statement.where(text(ASSIGNED))
    if unread:
        statement = statement.where(text(UNREAD))
    if paused:
        statement = statement.where(c.pause_reason > literal_column("0", BigInteger))
    # The other filters leave out one-off jobs by themselves, and this would offer the planner the index of all.
    return statement if waiting or assigned or unread or paused else statement.where(c.contact_id.is_not(None))


async def page(queries: Queries, workspace: str, only: Filter, start: tuple[int, str], limit: int) -> list[State]:
    """Those that wait come longest wait first, and any others the last active first."""
    statement = _listing(only.paused, only.waiting, only.unread, None if only.assignee is None else bool(only.assignee))
    whose = {} if only.assignee is None else {"assignee": only.assignee}
    return states_in(
        await queries.rows(statement, workspace=workspace, time=start[0], id=start[1], limit=limit, **whose)
    )
