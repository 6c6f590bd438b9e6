"""A conversation's dated follow-ups. Each stays until a turn has committed it, whatever is said meanwhile."""

import copy
import hashlib

from repasse.internal.v1.router_pb2 import Schedule
from repasse.v1.router_pb2 import ScheduledFollowUp

from ...runtime.errors import AlreadyExists
from ...runtime.ids import new_id
from ...runtime.times import SECOND, timestamp
from ...team import reminders
from ..conversations.state import State

MAX_WAITING = 20
_MAX_DONE = 20
_SOON = 30 * 86_400 * SECOND


def waiting(state: State) -> list[ScheduledFollowUp]:
    """Soonest first."""
    return list(_read(state).waiting) if state.schedule else []


def due(state: State, at: int) -> ScheduledFollowUp | None:
    return waiting(state)[0] if state.scheduled_at and state.scheduled_at <= at else None


def reminds_soon(state: State) -> bool:
    """If so, the contact is not silent but waiting."""
    return any(
        reminders.is_reminder(one) and one.due_time.ToMicroseconds() < state.now + _SOON for one in waiting(state)
    )


def earlier_as(state: State, follow_up: ScheduledFollowUp) -> ScheduledFollowUp | None:
    """What a repeated request gets. None if it is no repeat."""
    schedule = _read(state)
    if (earlier := next((other for other in schedule.waiting if other.id == follow_up.id), None)) is None:
        if not (done := [mark for mark in schedule.done if mark.partition(" ")[0] == follow_up.id]):
            return None
        is_same = done[-1] in (follow_up.id, _mark_of(follow_up))
    else:
        is_same = _mark_of(earlier) == _mark_of(follow_up)
    if not is_same:
        raise AlreadyExists("request_id: was used for another follow-up; give each its own", reason="REQUEST_ID_REUSED")
    return earlier or follow_up


def _mark_of(follow_up: ScheduledFollowUp) -> str:
    """Its id, and a hash of what it asks for."""
    asked = follow_up.due_time.ToMicroseconds(), follow_up.instruction, follow_up.key, follow_up.template
    return f"{follow_up.id} {hashlib.blake2b(repr(asked).encode(), digest_size=4).hexdigest()}"


def change(state: State, follow_up: ScheduledFollowUp) -> None:
    """Sets a reminder, in place of any with its key. One with no time only cancels that."""
    schedule, dated = _read(state), copy.deepcopy(follow_up)
    dated.create_time.FromMicroseconds(state.now)
    left = reminders.after(dated, schedule.waiting)
    _write(state, left, [*schedule.done, *(_mark_of(one) for one in schedule.waiting if one not in left)])


def ask_for_an_answer(state: State, instruction: str = "", approval_id: str = "") -> None:
    """Due now, and needs no room. With no instruction, it answers messages that already have their outcome."""
    asked = ScheduledFollowUp(
        id=new_id("followup"), due_time=timestamp(state.now), instruction=instruction, approval_id=approval_id
    )
    _write(state, [*waiting(state), asked], list(_read(state).done))


def remove(state: State, id_: str) -> None:
    schedule = _read(state)
    if found := next((one for one in schedule.waiting if one.id == id_), None):
        _write(state, [other for other in schedule.waiting if other.id != id_], [*schedule.done, _mark_of(found)])


def move(source: State, target: State) -> None:
    """For conversations that are merged."""
    if source.schedule:
        _write(target, waiting(target) + waiting(source), [*_read(source).done, *_read(target).done])
        source.schedule = source.scheduled_at = None


def _read(state: State) -> Schedule:
    return Schedule.FromString(state.schedule or b"")


def _write(state: State, follow_ups: list[ScheduledFollowUp], done: list[str]) -> None:
    follow_ups.sort(key=lambda follow_up: follow_up.due_time.ToMicroseconds())
    state.schedule = Schedule(waiting=follow_ups, done=done[-_MAX_DONE:]).SerializeToString()
    state.scheduled_at = follow_ups[0].due_time.ToMicroseconds() if follow_ups else None
