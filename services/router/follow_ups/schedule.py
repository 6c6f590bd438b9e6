"""A conversation's dated follow-ups. Each stays until a turn has committed it, whatever is said meanwhile."""

from repasse.internal.v1.router_pb2 import Schedule
from repasse.v1.router_pb2 import ScheduledFollowUp

from ...runtime.errors import AlreadyExists, FailedPrecondition
from ...runtime.ids import new_id
from ...runtime.times import timestamp
from ..conversations.state import State

MAX_WAITING = 20
_MAX_DONE = 20
_JOINED_CHARS = 10_000


def waiting(state: State) -> list[ScheduledFollowUp]:
    """Soonest first."""
    return list(_read(state).waiting) if state.schedule else []


def due(state: State, at: int) -> ScheduledFollowUp | None:
    return waiting(state)[0] if state.scheduled_at and state.scheduled_at <= at else None


def add_once(state: State, follow_up: ScheduledFollowUp) -> None:
    """Adds a backend's, unless it was added before."""
    schedule = _read(state)
    earlier = next((other for other in schedule.waiting if other.id == follow_up.id), None)
    if earlier is not None and earlier != follow_up:
        raise AlreadyExists("request_id: was used for another follow-up; give each its own", reason="REQUEST_ID_REUSED")
    if earlier is not None or follow_up.id in schedule.done:
        return
    if len(schedule.waiting) >= MAX_WAITING:
        raise FailedPrecondition(
            f"a conversation has at most {MAX_WAITING} dated follow-ups; cancel one first",
            reason="TOO_MANY_FOLLOW_UPS",
        )
    _write(state, [*schedule.waiting, follow_up], list(schedule.done))


def add_from_agent(state: State, follow_up: ScheduledFollowUp) -> None:
    """A time that is set again may mean the same thing or a second one, so one message is written from both."""
    schedule = _read(state)
    same = next((other for other in schedule.waiting if other.agent and other.due_time == follow_up.due_time), None)
    if same is None:
        schedule.waiting.append(follow_up)
    elif not same.instruction.endswith(follow_up.instruction):
        same.instruction = f"{same.instruction}\nAdded later: {follow_up.instruction}"[-_JOINED_CHARS:]
    _write(state, list(schedule.waiting), list(schedule.done))


def ask_for_an_answer(state: State, instruction: str = "", approval_id: str = "") -> None:
    """Due now, and needs no room. With no instruction, it answers messages that already have their outcome."""
    asked = ScheduledFollowUp(
        id=new_id("followup"), due_time=timestamp(state.now), instruction=instruction, approval_id=approval_id
    )
    _write(state, [*waiting(state), asked], list(_read(state).done))


def remove(state: State, id_: str) -> None:
    schedule = _read(state)
    if len(others := [other for other in schedule.waiting if other.id != id_]) < len(schedule.waiting):
        _write(state, others, [*schedule.done, id_])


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
