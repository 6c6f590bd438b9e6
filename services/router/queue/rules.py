"""When a conversation needs a person, and what ends its wait."""

import hashlib

from repasse.v1 import router_pb2 as pb
from repasse.v1.config_pb2 import Version
from repasse.v1.turn_pb2 import FAILURE_REASON_CHECK, TURN_STATUS_COMPLETED, TURN_STATUS_FAILED, Turn

from ...team.names import connection_with_id, root_with_id
from ..approvals import rules as approvals
from ..conversations.state import State

# A reason gives way to a later one of these, so that none that only a person can end is hidden by a failure's.
_BY_WEIGHT = (
    pb.WAITING_REASON_UNSPECIFIED,
    pb.WAITING_REASON_APPROVAL,
    pb.WAITING_REASON_WRITTEN_WHILE_PAUSED,
    pb.WAITING_REASON_FAILED,
    pb.WAITING_REASON_CAPPED,
    pb.WAITING_REASON_CHANGES_REFUSED,
    pb.WAITING_REASON_UNDELIVERABLE,
    pb.WAITING_REASON_HELD,
    pb.WAITING_REASON_HANDED_OVER,
)
_ENDED_BY_AN_ANSWER = pb.WAITING_REASON_FAILED, pb.WAITING_REASON_CAPPED
MISSED_IN_A_PAUSE = "this reminder fell due while the AI was paused"
MISSED_FOR_AN_OPT_OUT = "this reminder was not sent, because the contact has opted out"
MISSED_FOR_A_LOSS = "this reminder was not sent, because the deal has been lost since it was set"
NOTICES_FOR_STAFF = {
    pb.NOTICE_KIND_FOLLOW_UP_MISSED: pb.WAITING_REASON_UNDELIVERABLE,
    pb.NOTICE_KIND_CHANGES_REFUSED: pb.WAITING_REASON_CHANGES_REFUSED,
}
"""Those that nothing else brings to the queue. Each leaves its words in the history, as a message that failed."""


def join(state: State, reason: pb.WaitingReason.ValueType, since: int | None = None) -> None:
    """One that is waiting already keeps its place. A one-off job has nobody to wait for."""
    if state.contact_id:
        since = since or state.now
        state.queued_at = min(since, state.queued_at or since)
        state.queue_reason = max(state.queue_reason, reason, key=_BY_WEIGHT.index)
        state.unread = True


def leave(state: State) -> None:
    """A person has dealt with it. Only a decision ends the wait for an approval."""
    state.queued_at, state.unread, state.held_reply = state.approval_at, False, None
    state.queue_reason = pb.WAITING_REASON_APPROVAL if state.approval_at else pb.WAITING_REASON_UNSPECIFIED


def etag_of(state: State, *merged: State) -> str:
    to_deal_with = state.queue_reason, state.held_reply, sorted(one.id for one in (state, *merged))
    return hashlib.blake2s(repr(to_deal_with).encode(), digest_size=8).hexdigest()


def after_message(state: State) -> None:
    """What the AI answers by itself is nobody's to read."""
    if state.queued_at or state.assignee:
        state.unread = True


def after_turn(state: State, turn: Turn, *, capped: bool, answers_contact: bool) -> None:
    if turn.HasField("held_reply"):
        state.held_reply = turn.held_reply.SerializeToString()
        join(state, pb.WAITING_REASON_HELD)
    elif turn.status == TURN_STATUS_FAILED and turn.error.reason != FAILURE_REASON_CHECK:
        join(state, pb.WAITING_REASON_CAPPED if capped else pb.WAITING_REASON_FAILED)
    elif turn.status == TURN_STATUS_COMPLETED and answers_contact and state.queue_reason in _ENDED_BY_AN_ANSWER:
        leave_to_the_ai(state)


def leave_to_the_ai(state: State) -> None:
    """Whoever has the conversation still has it to read."""
    unread = state.unread and bool(state.assignee)
    leave(state)
    state.unread = unread


def move(source: State, target: State) -> None:
    """For conversations that are merged."""
    unread = target.unread or source.unread
    if source.queued_at:
        join(target, source.queue_reason, source.queued_at)
    target.unread, target.assignee = unread, target.assignee or source.assignee
    target.held_reply = target.held_reply or source.held_reply
    approvals.move(source, target)
    leave(source)
    source.assignee = ""


def end_old_pause(state: State, version: Version) -> bool:
    """Ends a pause that has outlasted `resume_after`. That starts no follow-up: the silence was a person's."""
    if not state.paused or state.queued_at or state.assignee or state.continued_in:
        return False
    root, connection = root_with_id(version, state.agent_id), connection_with_id(version, state.connection)
    # In Chatwoot a paused conversation is an open one, and resolving it ends the pause.
    if root is None or not root.HasField("resume_after") or (connection and connection.HasField("chatwoot")):
        return False
    if is_over := state.now - state.paused_at >= root.resume_after.ToMicroseconds():
        state.resume()
        state.follow_up_at, state.business_wrote = None, False
    return is_over


def is_stranded(state: State) -> bool:
    """Whether it was merged into another, and still has something that staff should see there."""
    return bool(state.continued_in and (state.queued_at or state.unread or state.assignee))
