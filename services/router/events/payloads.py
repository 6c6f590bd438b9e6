"""What events say of a turn, a delivery and a conversation's new state."""

from collections.abc import Iterable
from operator import attrgetter

from repasse.v1.router_pb2 import DeliveryState, PauseReason, WaitingReason
from repasse.v1.turn_pb2 import REMARK_KIND_OUTAGE, TrailStep, Turn, TurnStatus

from ...runtime.times import SECOND
from ..conversations.state import State
from ..deliveries.states import part_of

_SHOWN = {
    "pause_reason": "paused",
    "schedule": "follow_ups",
    "continued_in": "merged",
    "continues_others": "merged",
    "assignee": "assignee",
    "unread": "unread",
    "queued_at": "waiting",
}
"""The columns whose change is a `conversation.updated`, and what its `changed` calls each."""
_shown = attrgetter(*_SHOWN)


def of_turn(turn: Turn) -> dict[str, str]:
    return {
        "turn_id": turn.id,
        "status": TurnStatus.Name(turn.status).removeprefix("TURN_STATUS_").lower(),
        "agent": turn.replies[-1].agent if turn.replies else "",
        "replies": str(len(turn.replies)),
    }


def outages_in(turn: Turn) -> list[str]:
    return list(dict.fromkeys(step.remark.detail for step in turn.trail if step.remark.kind == REMARK_KIND_OUTAGE))


def refusals_in(steps: Iterable[TrailStep]) -> dict[str, str]:
    """Why each model was refused to the operator's account. A provider's own words may quote a contact."""
    return {step.model_call.model: step.model_call.refusal for step in steps if step.model_call.refusal}


def of_need(old: State, new: State) -> dict[str, str] | None:
    """None unless a wait has begun, or has a new reason. One that was merged passes its wait on."""
    if not new.queue_reason or new.queue_reason == old.queue_reason or new.continued_in:
        return None
    return {"reason": _waiting_reason(new), "assignee": new.assignee}


def of_overdue(state: State) -> dict[str, str]:
    minutes = (state.now - (state.queued_at or state.now)) // (60 * SECOND)
    return {"reason": _waiting_reason(state), "assignee": state.assignee, "minutes": str(minutes)}


def of_delivery(delivery_id: str, state: DeliveryState.ValueType | None) -> dict[str, str]:
    """With no state, it was withdrawn."""
    word = "withdrawn" if state is None else DeliveryState.Name(state).removeprefix("DELIVERY_STATE_").lower()
    return {"message_id": part_of(delivery_id)[0], "delivery_id": delivery_id, "state": word}


def of_update(old: State, new: State) -> dict[str, str] | None:
    """None if nothing changed that a person sees, beyond messages and turns."""
    if (before := _shown(old)) == (after := _shown(new)) or not new.contact_id:
        return None
    changed = {word for word, one, other in zip(_SHOWN.values(), before, after, strict=True) if one != other}
    return {
        "changed": ",".join(sorted(changed)),
        "pause_reason": PauseReason.Name(new.pause_reason).removeprefix("PAUSE_REASON_").lower() if new.paused else "",
        "continued_in": new.continued_in or "",
        "assignee": new.assignee,
        "waiting_reason": _waiting_reason(new),
    }


def _waiting_reason(state: State) -> str:
    return WaitingReason.Name(state.queue_reason).removeprefix("WAITING_REASON_").lower() if state.queue_reason else ""
