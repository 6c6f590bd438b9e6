"""The fenced writes that end a turn. Each does nothing unless the claim still holds, and is safe to repeat.

A turn with CRM changes commits first and is released once the CRM has applied them. Any other does both at once.
"""

import json

from repasse.internal.v1.router_pb2 import Ending
from repasse.v1.router_pb2 import (
    AUTHOR_AGENT,
    PAUSE_REASON_HANDED_TO_HUMAN,
    PAUSE_REASON_OPERATOR,
    Delivery,
    Message,
)
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime.database import Database, Queries
from ...team.agents import find_root
from ..rules.follow_ups import follows_up, next_follow_up
from ..rules.state import State
from ..storage import conversations, deliveries, messages, pausing, turns
from .answer import Draft
from .claim import Claim


async def commit(database: Database, claim: Claim, draft: Draft) -> bool:
    """From here on the turn's outcome is fixed, and whichever replica holds the lease finishes it."""
    async with database.transaction() as transaction:
        if (state := await _lock_if_held(transaction, claim)) is None:
            return False
        if state.ending is None:
            _mark_answered(state, claim, draft)
            state.ending = draft.ending.SerializeToString()
            await conversations.save(transaction, state)
        return True


async def release(database: Database, claim: Claim, draft: Draft, file: WorkspaceFile) -> State | None:
    """Makes the outcome visible, and frees the conversation for its next turn."""
    ending = draft.ending
    async with database.transaction() as transaction:
        if (state := await _lock_if_held(transaction, claim)) is None:
            return None
        if state.ending is None:
            _mark_answered(state, claim, draft)
        state.end_turn()
        await turns.add(transaction, state, ending.turn, ending.after, state.turn_through)
        await _add_replies(transaction, state, ending)
        for notice in ending.notices:
            await pausing.notify(transaction, state, notice, ending.turn.id)
        if ending.turn.outputs:
            state.outputs = json.dumps({**json.loads(state.outputs or "{}"), **ending.turn.outputs})
            await conversations.save_memory(transaction, state)
        if state.pause_reason == PAUSE_REASON_OPERATOR:
            # A person took over after the commit, so these replies are withdrawn too.
            await pausing.pause(transaction, state, PAUSE_REASON_OPERATOR)
        elif ending.turn.handed_to_human:
            await pausing.pause(transaction, state, PAUSE_REASON_HANDED_TO_HUMAN)
        _plan_follow_up(state, claim, draft, file)
        await conversations.save(transaction, state)
        return state


async def put_off(database: Database, claim: Claim, until: int | None) -> State | None:
    """Ends a follow-up's turn that turned out not to be due, leaving no record."""
    async with database.transaction() as transaction:
        if (state := await _lock_if_held(transaction, claim)) is None:
            return None
        state.end_turn()
        if until is not None:
            state.expect_follow_up(until)
        await conversations.save(transaction, state)
        return state


async def _lock_if_held(transaction: Queries, claim: Claim) -> State | None:
    state = await conversations.lock(transaction, claim.state.id)
    return state if state is not None and state.fence == claim.state.fence else None


def _mark_answered(state: State, claim: Claim, draft: Draft) -> None:
    state.mark_answered(state.turn_through, len(claim.pending))
    if state.turn_follows_up and draft.record is not None:
        state.followed_up_move = draft.record.last_move


async def _add_replies(transaction: Queries, state: State, ending: Ending) -> None:
    for reply in ending.turn.replies:
        state.add_message(reply.text)
        message = Message(
            id=reply.id,
            author=AUTHOR_AGENT,
            text=reply.text,
            agent=reply.agent,
            agent_path=reply.agent_path,
            turn_id=ending.turn.id,
        )
        await messages.add(transaction, state, message, place=state.turn_through)
        if ending.to_outbox:
            delivery = Delivery(id=reply.id, address=ending.address, reply=reply, turn_id=ending.turn.id)
            await deliveries.add(transaction, state, delivery, from_agent=True)


def _plan_follow_up(state: State, claim: Claim, draft: Draft, file: WorkspaceFile) -> None:
    root = find_root(file, state.agent_id)
    if root is None or not follows_up(root, state):
        return
    if draft.record is not None and (planned := next_follow_up(file, root, draft.record, state)):
        state.expect_follow_up(planned[1])
    elif draft.record is None and claim.pending:
        # The turn failed without learning the stage, so a follow-up's own turn looks it up.
        state.expect_follow_up(state.now)
