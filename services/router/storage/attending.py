"""A person claims or marks a conversation, and the queue is kept right for them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import bindparam, select, text

from repasse.v1.router_pb2 import AssignConversationRequest, MarkConversationRequest

from ...runtime.database import Database, Queries
from ...runtime.errors import FailedPrecondition
from ..rules import queue
from ..rules.state import State
from . import conversations, tables
from .changes import Change

c, m = tables.conversations.c, tables.messages.c
_AT_ONCE, _MESSAGES = 500, 200
_BEHIND = (
    select(c.workspace, c.id)
    .where(text(tables.QUEUE_IS_BEHIND))
    .order_by(c.last_message_at.desc())
    .limit(bindparam("most"))
)
_LATEST = (
    select(m.id, m.author, m.place, m.sequence, m.withdrawn)
    .where(m.conversation_id == bindparam("id"))
    .order_by(m.place.desc(), m.sequence.desc())
    .limit(bindparam("most"))
)


@asynccontextmanager
async def changing(
    database: Database, workspace: str, conversation_id: str
) -> AsyncIterator[tuple[Queries, list[Change]]]:
    """Locks a conversation and then those merged into it, with the queue up to date, and writes them afterwards."""
    async with database.transaction() as transaction:
        locked = await conversations.named(transaction, workspace, conversation_id, lock=True)
        family = [Change(state) for state in await _caught_up(transaction, locked)]
        yield transaction, family
        for change in family:
            await change.write(transaction)


async def assign(database: Database, request: AssignConversationRequest) -> list[State]:
    async with changing(database, request.workspace, request.conversation_id) as (_, family):
        state = family[0].state
        if request.only_if_unassigned and state.assignee not in ("", request.assignee):
            raise FailedPrecondition(f"{state.assignee} already has this conversation", reason="ALREADY_ASSIGNED")
        state.assignee = request.assignee
    return [change.state for change in family]


async def mark(database: Database, request: MarkConversationRequest) -> list[State]:
    async with changing(database, request.workspace, request.conversation_id) as (_, family):
        if request.done:
            queue.leave(family[0].state)
        if request.HasField("unread"):
            family[0].state.unread = request.unread
    return [change.state for change in family]


async def catch_up(database: Database) -> bool:
    """Finds what the first release has changed, and what befell a conversation after a merge. False if nothing."""
    for workspace, id_ in (behind := await database.rows(_BEHIND, most=_AT_ONCE)):
        async with database.transaction() as transaction:
            await _caught_up(transaction, await conversations.family(transaction, workspace, id_, lock=True))
    return bool(behind)


async def _caught_up(transaction: Queries, locked: list[State]) -> list[State]:
    if not any(queue.is_behind(state) or queue.is_stranded(state) for state in locked):
        return locked
    first, *merged = family = [Change(state) for state in locked]
    for change in merged:
        queue.move(change.state, first.state)
        queue.note_seen(change.state)
    if queue.is_behind(locked[0]):
        queue.catch_up(first.state, await _latest(transaction, locked))
    for change in family:
        await change.write(transaction)
    return [change.state for change in family]


async def _latest(queries: Queries, family: list[State]) -> list[queue.Said]:
    rows = [row for state in family for row in await queries.rows(_LATEST, id=state.id, most=_MESSAGES)]
    return [
        queue.Said(row["author"], row["sequence"])
        for row in sorted(rows, key=lambda row: (row["place"], row["sequence"]), reverse=True)
        # A notice in the history is on the business's side, but no person wrote it.
        if not (row["withdrawn"] or row["id"].startswith("notice_"))
    ]
