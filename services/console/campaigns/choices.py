"""What someone chose for a campaign. It travels in the address, from the form to the preview and to the start."""

from datetime import datetime

from google.protobuf.timestamp_pb2 import Timestamp

from repasse.v1.campaigns_pb2 import Audience, CreateCampaignRequest
from repasse.v1.workspace_pb2 import AllowedHours, Weekday

from ...runtime import errors
from ...team.agents import CLOCK
from ...translation import _
from ..endpoints import RequestContext
from ..formats import now_in

DAYS = {name: day for name, day in Weekday.items() if day}
MAX_PER_DAY = 1_000_000
_YEARS = range(1971, 9000)


def request_of(context: RequestContext) -> CreateCampaignRequest:
    chosen = context.request.query_params
    connection, _slash, template = chosen.get("template", "").partition("/")
    if not template:
        raise _refusal(_("Choose a template."))
    audience = Audience(
        funnel=chosen.get("funnel", ""),
        stages=chosen.getlist("stage"),
        tags=chosen.getlist("tag"),
        moved_after=_time(context, "moved_after"),
        moved_before=_time(context, "moved_before"),
    )
    if not audience.ListFields():
        raise _refusal(_("Choose a funnel or a tag."))
    start = _time(context, "start")
    if start and not 0 <= start.seconds + 60 - now_in(context.outline).timestamp() <= 365 * 86_400:
        raise _refusal(_("Choose a start within the next year, or leave it blank to start at once."))
    return CreateCampaignRequest(
        workspace=context.workspace,
        audience=audience,
        connection=connection,
        template=template,
        start_time=start,
        allowed_hours=_hours(context),
        per_day=_per_day(context),
    )


def _time(context: RequestContext, name: str) -> Timestamp | None:
    """In the workspace's time zone."""
    if not context.text(name):
        return None
    try:
        local = datetime.fromisoformat(context.text(name)).replace(tzinfo=now_in(context.outline).tzinfo)
    except ValueError:
        local = None
    if local is None or local.year not in _YEARS:
        raise _refusal(_("“%(value)s” is not a date.", value=context.text(name)))
    return Timestamp(seconds=int(local.timestamp()))


def _hours(context: RequestContext) -> AllowedHours | None:
    """A blank end of the span is midnight, and no day is every day."""
    ends = context.text("from"), context.text("until")
    days = [day for name, day in DAYS.items() if name in context.request.query_params.getlist("day")]
    if not all(CLOCK.fullmatch(end) for end in ends if end):
        raise _refusal(_("Write an hour like 09:00."))
    return AllowedHours(start=ends[0] or "00:00", end=ends[1] or "00:00", days=days) if any(ends) or days else None


def _per_day(context: RequestContext) -> int:
    """The API reads 0 as no limit, which is not what someone who types it means."""
    if not (text := context.text("per_day")):
        return 0
    if not (text.isdecimal() and len(text) < 10 and 0 < int(text) <= MAX_PER_DAY):
        raise _refusal(_("Give a whole number of messages a day, or leave it blank."))
    return int(text)


def _refusal(why: str) -> errors.InvalidArgument:
    return errors.InvalidArgument(why, reason="CHOICE_REFUSED")
