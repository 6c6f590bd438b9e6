"""When a conversation needs a person, and what ends its wait."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from repasse.v1 import router_pb2 as pb
from repasse.v1.turn_pb2 import TURN_STATUS_COMPLETED, TURN_STATUS_FAILED, Turn

from .state import State

# A reason gives way to a later one of these, so that none that only a person can end is hidden by a failure's.
_BY_WEIGHT = (
    pb.WAITING_REASON_UNSPECIFIED,
    pb.WAITING_REASON_WRITTEN_WHILE_PAUSED,
    pb.WAITING_REASON_FAILED,
    pb.WAITING_REASON_CAPPED,
    pb.WAITING_REASON_UNDELIVERABLE,
    pb.WAITING_REASON_HANDED_OVER,
)
_ENDED_BY_AN_ANSWER = pb.WAITING_REASON_FAILED, pb.WAITING_REASON_CAPPED


class Said(NamedTuple):
    author: pb.Author.ValueType
    at: int


def join(state: State, reason: pb.WaitingReason.ValueType, since: int | None = None) -> None:
    """One that is waiting already keeps its place. A one-off job has nobody to wait for."""
    if state.contact_id:
        _notice_hand_back(state)
        since = since or state.now
        state.queued_at = min(since, state.queued_at or since)
        state.queue_reason = max(state.queue_reason, reason, key=_BY_WEIGHT.index)
        state.unread = True


def leave(state: State) -> None:
    """A person has dealt with it."""
    state.queued_at, state.queue_reason, state.unread = None, pb.WAITING_REASON_UNSPECIFIED, False


def after_message(state: State) -> None:
    """What the AI answers by itself is nobody's to read."""
    if state.queued_at or state.assignee:
        state.unread = True


def after_turn(state: State, turn: Turn, *, capped: bool, answers_contact: bool) -> None:
    if turn.status == TURN_STATUS_FAILED:
        join(state, pb.WAITING_REASON_CAPPED if capped else pb.WAITING_REASON_FAILED)
    elif turn.status == TURN_STATUS_COMPLETED and answers_contact and state.queue_reason in _ENDED_BY_AN_ANSWER:
        unread = state.unread and bool(state.assignee)
        leave(state)
        state.unread = unread


def move(source: State, target: State) -> None:
    """For conversations that are merged."""
    unread = target.unread or source.unread
    if source.queued_at:
        join(target, source.queue_reason, source.queued_at)
    target.unread, target.assignee = unread, target.assignee or source.assignee
    leave(source)
    source.assignee = ""


def is_behind(state: State) -> bool:
    """Whether a replica of the first release, which knows no queue, has changed what the queue depends on."""
    watched = state.paused or state.queued_at is not None
    return state.seen_pause != state.pause_reason or (watched and state.seen_message_at != state.last_message_at)


def is_stranded(state: State) -> bool:
    """Whether it was merged into another, and still has something that staff should see there."""
    return bool(state.continued_in and (state.queued_at or state.unread or state.assignee))


def note_seen(state: State) -> None:
    state.seen_pause, state.seen_message_at = state.pause_reason, state.last_message_at


def keep_up(read: State, state: State) -> None:
    """Comes before each write. In a conversation that the AI has to itself, it changes nothing."""
    if is_behind(state) and not is_behind(read):
        note_seen(state)


def catch_up(state: State, latest: Sequence[Said]) -> None:
    """Does what such a replica left undone, from the last messages, newest first."""
    _notice_hand_back(state)
    unseen = [said for said in latest if said.at > state.seen_message_at]
    replied_at = next((said.at for said in unseen if said.author == pb.AUTHOR_OPERATOR), 0)
    if state.queued_at and state.queued_at < replied_at:
        leave(state)
    unanswered = list(takewhile(lambda said: said.author == pb.AUTHOR_CONTACT, unseen))
    before = next(iter(unseen[len(unanswered) :]), None)
    # An agent that spoke while it seemed paused shows that it was handed back, and then paused again.
    is_new = state.seen_pause != state.pause_reason or (before and before.author == pb.AUTHOR_AGENT)
    if is_new:
        state.paused_by = state.pause_key_id = ""
    unattended = is_new and not (before and before.author == pb.AUTHOR_OPERATOR)
    since = unanswered[-1].at if unanswered else state.last_message_at
    if unattended and state.pause_reason == pb.PAUSE_REASON_HANDED_TO_HUMAN:
        join(state, pb.WAITING_REASON_HANDED_OVER, before.at if before else since)
    elif unattended and state.pause_reason == pb.PAUSE_REASON_BOT_CAP:
        join(state, pb.WAITING_REASON_CAPPED, since)
    elif unanswered and state.paused:
        join(state, pb.WAITING_REASON_WRITTEN_WHILE_PAUSED, since)
    note_seen(state)


def _notice_hand_back(state: State) -> None:
    if state.seen_pause and not state.paused:
        leave(state)
        state.seen_pause, state.paused_by, state.pause_key_id = pb.PAUSE_REASON_UNSPECIFIED, "", ""
