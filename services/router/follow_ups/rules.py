"""Which follow-up applies to a deal, and when it is due."""

from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from repasse.internal.v1.crm_pb2 import ContactRecord
from repasse.v1.workspace_pb2 import Agent, AllowedHours, FollowUp, WorkspaceFile

from ...runtime.times import SECOND
from ...team import agents
from ...team.stages import owner_of
from ..conversations.state import State
from ..sandbox.clock import shown_at


def follows_up(root: Agent, state: State) -> bool:
    """A one-off job has no contact to write to."""
    return bool(root.follow_ups and state.contact_id)


def next_follow_up(
    file: WorkspaceFile, root: Agent, record: ContactRecord, state: State
) -> tuple[FollowUp, int] | None:
    """The follow-up for the deal's stage and its time, which is `state.now` if it is due."""
    rule = owner_of(record.deal.stage, ((rule, rule.stages) for rule in root.follow_ups))
    if rule is None or record.opted_out or state.followed_up_move == record.deal.move_time.ToMicroseconds():
        return None
    silent_since = max(state.last_message_at, shown_at(state.skips, record.deal.move_time.ToMicroseconds()))
    due = max(silent_since + rule.after.ToMicroseconds(), state.now)
    if rule.HasField("allowed_hours"):
        due = defer(due, rule.allowed_hours, ZoneInfo(file.time_zone or agents.TIME_ZONE))
    return rule, due


def defer(moment: int, hours: AllowedHours, zone: ZoneInfo) -> int:
    """The first allowed moment that is not before this one."""
    opens, closes = _since_midnight(hours.start), _since_midnight(hours.end)
    if closes <= opens:
        closes += timedelta(days=1)
    today = datetime.fromtimestamp(moment // SECOND, UTC).astimezone(zone).date()
    # Yesterday's span may run past midnight into today.
    days = (datetime.combine(today + timedelta(days=offset), time(), zone) for offset in range(-1, 8))
    return next(
        max(moment, int((day + opens).timestamp()) * SECOND)
        for day in days
        if (not hours.days or day.isoweekday() in hours.days) and moment < int((day + closes).timestamp()) * SECOND
    )


def _since_midnight(clock: str) -> timedelta:
    hours, minutes = clock.split(":")
    return timedelta(hours=int(hours), minutes=int(minutes))
