"""A person takes a conversation over, or hands it back."""

from repasse.v1.router_pb2 import PAUSE_REASON_OPERATOR, PauseReason

from ...runtime.database import Queries
from ..rules import schedule
from ..rules.state import State
from . import conversations, deliveries, messages
from .changes import Change


async def pause_family(transaction: Queries, workspace: str, conversation_id: str) -> list[State]:
    """Pauses a conversation, and those merged into it."""
    family = [Change(state) for state in await conversations.named(transaction, workspace, conversation_id, lock=True)]
    for change in family:
        await pause(transaction, change, PAUSE_REASON_OPERATOR)
        await change.write(transaction)
    return [change.state for change in family]


async def resume_family(transaction: Queries, workspace: str, conversation_id: str, *, answer: bool) -> list[State]:
    family = [Change(state) for state in await conversations.named(transaction, workspace, conversation_id, lock=True)]
    if answer and family[0].state.paused:
        schedule.ask_for_an_answer(family[0].state)
    for change in family:
        change.state.resume()
        await change.write(transaction)
    return [change.state for change in family]


async def pause(transaction: Queries, change: Change, reason: PauseReason.ValueType) -> None:
    change.pause(reason)
    # Only a person taking over makes earlier replies unwanted. An agent's farewell must still go out.
    if reason == PAUSE_REASON_OPERATOR and (withdrawn := await deliveries.withdraw(transaction, change.state.id)):
        await messages.withdraw(transaction, withdrawn)
