"""Which follow-up applies to a deal, and when it is due."""

from datetime import datetime, time, timedelta
from itertools import chain
from zoneinfo import ZoneInfo

from repasse.internal.v1.crm_pb2 import ContactRecord
from repasse.v1.crm_pb2 import Deal
from repasse.v1.router_pb2 import ScheduledFollowUp
from repasse.v1.workspace_pb2 import STAGE_KIND_LOST, Agent, AllowedHours, FollowUp, WorkspaceFile

from ...runtime.times import SECOND
from ...team import agents
from ...team.stages import owner_of
from ..conversations.state import State
from . import schedule

_DAY = timedelta(days=1)


def follows_up(root: Agent, state: State) -> bool:
    """A one-off job has no contact to write to."""
    return bool(root.follow_ups and state.contact_id)


def rule_for(root: Agent, record: ContactRecord) -> FollowUp | None:
    return owner_of(record.deal.stage, ((rule, rule.stages) for rule in root.follow_ups))


def next_follow_up(file: WorkspaceFile, root: Agent, record: ContactRecord, state: State) -> int | None:
    """The time of the follow-up for the deal's stage, which is `state.now` if it is due."""
    rule = rule_for(root, record)
    if rule is None or record.opted_out or state.followed_up_move == record.deal.move_time.ToMicroseconds():
        return None
    if not state.business_wrote or schedule.reminds_soon(state):
        return None
    silent_since = max(state.last_message_at, state.own_clock.shown_at(record.deal.move_time.ToMicroseconds()))
    due = max(silent_since + rule.after.ToMicroseconds(), state.now)
    if rule.HasField("allowed_hours"):
        due = defer(due, rule.allowed_hours, agents.zone_of(file))
    return due


def is_for_a_lost_deal(reminder: ScheduledFollowUp, deal: Deal) -> bool:
    """Whether the deal was lost after the reminder was set, by someone who did not say to keep it."""
    lost_at = deal.close_time.ToMicroseconds() or deal.move_time.ToMicroseconds()
    is_later = lost_at > reminder.create_time.ToMicroseconds()
    return deal.kind == STAGE_KIND_LOST and is_later and not deal.keeps_reminders


def defer(moment: int, hours: AllowedHours, zone: ZoneInfo) -> int:
    """The first moment, from this one on, at which the zone's clocks show an allowed time."""
    opens, closes = _since_midnight(hours.start), _since_midnight(hours.end)
    length = (closes - opens) % _DAY or _DAY

    def is_allowed(at: int) -> bool:
        # A span that runs past midnight belongs to the day on which it opens.
        shifted = datetime.fromtimestamp(at // SECOND, zone).replace(tzinfo=None) - opens
        since_opening = shifted - datetime.combine(shifted, time())
        return since_opening < length and (not hours.days or shifted.isoweekday() in hours.days)

    today = datetime.combine(datetime.fromtimestamp(moment // SECOND, zone), time(), zone)
    starts = (today + opens + _DAY * offset for offset in range(15))
    # Where the clocks skip a span's start, it opens as they jump, if at all.
    openings = (each for start in starts for each in (start.replace(minute=0), start))
    times = (int(opening.timestamp()) * SECOND for opening in openings)
    return next(at for at in chain([moment], times) if at >= moment and is_allowed(at))


def _since_midnight(clock: str) -> timedelta:
    hours, minutes = clock.split(":")
    return timedelta(hours=int(hours), minutes=int(minutes))
