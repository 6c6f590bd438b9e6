"""A person claims or marks a conversation, and the queue is kept right for them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import select, text

from repasse.v1 import router_pb2 as pb

from ...runtime.auth import Caller
from ...runtime.database import Database, Queries
from ...runtime.errors import FailedPrecondition
from ..conversations import storage as conversations
from ..conversations import tables as conversation_tables
from ..conversations.changes import Change
from ..conversations.state import State
from . import preconditions
from . import rules as queue

Action = (
    pb.AssignConversationRequest
    | pb.MarkConversationRequest
    | pb.PauseConversationRequest
    | pb.RecordMessageRequest
    | pb.ResumeConversationRequest
)
c = conversation_tables.conversations.c
_STRANDED = select(c.workspace, c.id).where(text(conversation_tables.STRANDED)).limit(500)


@asynccontextmanager
async def changing(
    database: Database, workspace: str, conversation_id: str
) -> AsyncIterator[tuple[Queries, list[Change]]]:
    """Locks a conversation and then those merged into it, with the queue up to date, and writes them afterwards."""
    async with database.transaction() as transaction:
        locked = await conversations.named(transaction, workspace, conversation_id, lock=True)
        family = [Change(state) for state in await _gathered(transaction, locked)]
        yield transaction, family
        for change in family:
            await change.write(transaction)


@asynccontextmanager
async def acting(
    database: Database, request: Action, caller: Caller, conversation_id: str = ""
) -> AsyncIterator[tuple[Queries, list[Change]]]:
    """As `changing`, if the request's precondition holds."""
    async with changing(database, request.workspace, conversation_id or request.conversation_id) as (locked, family):
        await preconditions.check(locked, family, request.precondition, caller)
        yield locked, family


async def assign(database: Database, request: pb.AssignConversationRequest, caller: Caller) -> list[State]:
    async with acting(database, request, caller) as (_, family):
        state = family[0].state
        if request.only_if_unassigned and state.assignee not in ("", request.assignee):
            raise FailedPrecondition(f"{state.assignee} already has this conversation", reason="ALREADY_ASSIGNED")
        state.assignee = request.assignee
    return [change.state for change in family]


async def mark(database: Database, request: pb.MarkConversationRequest, caller: Caller) -> list[State]:
    async with acting(database, request, caller) as (_, family):
        if request.done:
            queue.leave(family[0].state)
        if request.HasField("unread"):
            family[0].state.unread = request.unread
    return [change.state for change in family]


async def gather_stranded(database: Database) -> None:
    """A turn or a delivery can fail after its conversation was merged, and staff see only the one that continues it."""
    for workspace, id_ in await database.rows(_STRANDED):
        async with database.transaction() as transaction:
            await _gathered(transaction, await conversations.family(transaction, workspace, id_, lock=True))


async def _gathered(transaction: Queries, locked: list[State]) -> list[State]:
    if not any(queue.is_stranded(state) for state in locked):
        return locked
    first, *merged = family = [Change(state) for state in locked]
    for change in merged:
        queue.move(change.state, first.state)
    for change in family:
        await change.write(transaction)
    return [change.state for change in family]
