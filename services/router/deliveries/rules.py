"""Whether a message that the business started may still go, now that its turn to be sent has come."""

from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from repasse.internal.v1.router_pb2 import (
    SEND_CAUSE_CAMPAIGN,
    SEND_CAUSE_RECORDED,
    SEND_CAUSE_REMINDER,
    SEND_CAUSE_SILENCE,
    SendConditions,
)
from repasse.v1.router_pb2 import PAUSE_REASON_OPERATOR
from repasse.v1.workspace_pb2 import FollowUp, WorkspaceFile

from ...runtime.times import SECOND
from ...team import agents
from ..conversations.state import State
from ..follow_ups.rules import defer
from ..follow_ups.schedule import reminds_soon
from ..queue.rules import MISSED_FOR_AN_OPT_OUT, MISSED_IN_A_PAUSE

_STILL_WRITING = 3_600 * SECOND


class Verdict(NamedTuple):
    kind: Literal["send", "wait", "withdraw", "missed"]
    wait: int = 0
    """In microseconds."""
    cause: str = ""
    """Why it was missed."""


def conditions_of(rule: FollowUp | None, file: WorkspaceFile) -> SendConditions:
    """For a follow-up. With no rule, it is a dated one."""
    if rule is None:
        return SendConditions(cause=SEND_CAUSE_REMINDER)
    hours = rule.allowed_hours if rule.HasField("allowed_hours") else None
    return SendConditions(cause=SEND_CAUSE_SILENCE, hours=hours, time_zone=file.time_zone or agents.TIME_ZONE)


def conditions_of_recorded(state: State) -> SendConditions | None:
    """None if a person's or a backend's message is a reply."""
    is_reply = state.queued_at or state.paused or state.now - state.contact_sent_at < _STILL_WRITING
    return None if is_reply else SendConditions(cause=SEND_CAUSE_RECORDED)


def verdict_on(conditions: SendConditions, written_at: int, state: State, *, opted_out: bool, blocks: bool) -> Verdict:
    """`blocks`: a reply waits behind it, so it goes now or never."""
    is_reminder = conditions.cause == SEND_CAUSE_REMINDER
    if opted_out:
        return Verdict("missed", cause=MISSED_FOR_AN_OPT_OUT) if is_reminder else Verdict("withdraw")
    # A follow-up that itself hands over still says its farewell.
    paused = state.pause_reason == PAUSE_REASON_OPERATOR or (state.paused and state.answered_through > written_at)
    if is_reminder and paused and not conditions.goes_in_a_pause:
        return Verdict("missed", cause=MISSED_IN_A_PAUSE)
    if conditions.cause == SEND_CAUSE_SILENCE and (
        paused or state.contact_sent_at > written_at or not state.followed_up_move or reminds_soon(state)
    ):
        return Verdict("withdraw")
    opens = defer(state.now, conditions.hours, ZoneInfo(conditions.time_zone)) if conditions.HasField("hours") else 0
    if conditions.cause == SEND_CAUSE_CAMPAIGN:
        # It never waits in the outbox. Its campaign judges the contact again, and may try later.
        is_busy = state.paused or state.queued_at or state.pending or state.continued_in or blocks
        return Verdict("withdraw" if is_busy or opens > state.now or state.contact_sent_at > written_at else "send")
    if opens > state.now:
        return Verdict("withdraw") if blocks else Verdict("wait", opens - state.now)
    # What the contact has just said, in a voice note or in their own words, may prove to be an opt-out.
    return Verdict("wait", SECOND) if state.pending and not blocks else Verdict("send")
