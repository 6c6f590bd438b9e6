"""Pausing and resuming the AI in a conversation, inside a transaction."""

from repasse.v1.router_pb2 import PAUSE_REASON_OPERATOR, Delivery, Notice, PauseReason
from repasse.v1.turn_pb2 import TURN_STATUS_PAUSED, Turn

from ...runtime.database import Queries
from ...runtime.ids import new_id
from .. import metrics
from ..rules.state import State
from . import conversations, deliveries, messages, turns


async def pause_family(transaction: Queries, workspace: str, conversation_id: str) -> list[State]:
    """A person takes over a conversation, and those merged into it."""
    family = await conversations.named(transaction, workspace, conversation_id, lock=True)
    for state in family:
        await pause(transaction, state, PAUSE_REASON_OPERATOR)
        await conversations.save(transaction, state)
    return family


async def resume_family(transaction: Queries, workspace: str, conversation_id: str) -> list[State]:
    family = await conversations.named(transaction, workspace, conversation_id, lock=True)
    for state in family:
        state.resume()
        await conversations.save(transaction, state)
    return family


async def pause(transaction: Queries, state: State, reason: PauseReason.ValueType) -> None:
    state.pause(reason)
    await end_pending(transaction, state)
    # Only a person taking over makes earlier replies unwanted. An agent's farewell must still go out.
    if reason == PAUSE_REASON_OPERATOR and (withdrawn := await deliveries.withdraw(transaction, state.id)):
        await messages.withdraw(transaction, withdrawn)


async def end_pending(transaction: Queries, state: State) -> None:
    """Gives every waiting message the outcome `PAUSED`."""
    if state.pending:
        turn = Turn(id=new_id("turn"), status=TURN_STATUS_PAUSED)
        await turns.add(transaction, state, turn, state.answered_through, state.clock)
        state.mark_answered(state.clock, state.pending)
        metrics.count(turn)


async def notify(transaction: Queries, state: State, notice: Notice, turn_id: str = "") -> None:
    await deliveries.add(transaction, state, Delivery(id=new_id("notice"), notice=notice, turn_id=turn_id))
