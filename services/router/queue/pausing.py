"""A person takes a conversation over, or hands it back."""

from repasse.v1.router_pb2 import PAUSE_REASON_OPERATOR, WAITING_REASON_WRITTEN_WHILE_PAUSED, PauseReason

from ...runtime.auth import Caller
from ...runtime.database import Queries
from ..conversations import messages
from ..conversations.changes import Change
from ..deliveries import storage as deliveries
from ..events import payloads
from ..follow_ups import schedule
from . import rules as queue


async def take_over(transaction: Queries, family: list[Change], caller: Caller, author: str = "") -> None:
    """Pauses a conversation, and those merged into it. Whoever did so first stays on record."""
    state = family[0].state
    if state.pause_reason != PAUSE_REASON_OPERATOR:
        state.paused_by, state.pause_key_id = caller.signature(author), caller.key_id
    for change in family:
        await pause(transaction, change, PAUSE_REASON_OPERATOR)
    for change in family[1:]:
        queue.move(change.state, state)


def hand_back(family: list[Change], *, answer: bool) -> None:
    if (state := family[0].state).paused:
        queue.leave(state)
        if answer:
            schedule.ask_for_an_answer(state)
    for change in family:
        change.state.resume()


async def pause(transaction: Queries, change: Change, reason: PauseReason.ValueType) -> None:
    state = change.state
    answering = state.turn_result is not None and not (state.turn_follows_up or state.replies_are_withdrawn)
    change.pause(reason)
    if answering and state.replies_are_withdrawn:
        queue.join(state, WAITING_REASON_WRITTEN_WHILE_PAUSED)
    # Only a person taking over makes earlier replies unwanted. An agent's farewell must still go out.
    if reason == PAUSE_REASON_OPERATOR and (withdrawn := await deliveries.withdraw_replies(transaction, state.id)):
        await messages.withdraw(transaction, withdrawn)
        for id_ in sorted(withdrawn):
            change.emit("delivery.updated", **payloads.of_delivery(id_, None))
