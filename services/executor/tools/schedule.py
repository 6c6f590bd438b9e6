"""`schedule_follow_up`. It only records the follow-up: the router sets it if the turn commits."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from repasse.internal.v1.executor_pb2 import RunRequest
from repasse.v1.router_pb2 import ScheduledFollowUp

from ...team import agents, tools
from ..models.dialogue import Json
from .tool import Tool, ToolError, spec, text, text_argument

_FURTHEST = timedelta(days=730)
_INSTRUCTION_CHARS = 2_000
_SPEC = spec(
    tools.SCHEDULE,
    "Messages the contact at a set time (a reminder, a return they asked for), even if they write first.",
    {
        "at": text("Local time, YYYY-MM-DD HH:MM."),
        "instruction": text("Private: what to say, in full detail."),
    },
)


def local_now(request: RunRequest) -> datetime:
    """By the conversation's clock, in the workspace's time zone."""
    now = datetime.now(UTC) + timedelta(seconds=request.skipped_seconds)
    return now.astimezone(ZoneInfo(request.time_zone or agents.TIME_ZONE))


def schedule_tool(request: RunRequest, follow_ups: list[ScheduledFollowUp]) -> Tool:
    async def schedule(arguments: Json) -> str:
        due = _due(text_argument(arguments, "at", 100), local_now(request))
        instruction = text_argument(arguments, "instruction", _INSTRUCTION_CHARS)
        follow_up = ScheduledFollowUp(instruction=instruction, agent=request.agent)
        follow_up.due_time.FromDatetime(due)
        if follow_up not in follow_ups:
            if len(follow_ups) >= request.room_to_schedule:
                raise ToolError("No more follow-ups can be scheduled now, so promise none.")
            follow_ups.append(follow_up)
        return f"Scheduled for {due:%A %Y-%m-%d %H:%M}."

    return Tool(_SPEC, schedule)


def _due(written: str, now: datetime) -> datetime:
    try:
        due = datetime.fromisoformat(written) if ":" in written else None
    except ValueError:
        due = None
    if due is None:
        raise ToolError("`at` must be a date and a time, as YYYY-MM-DD HH:MM.")
    due = due.replace(tzinfo=due.tzinfo or now.tzinfo)
    # Within one zone, datetimes compare by the wall clock.
    if not (instant := now.astimezone(UTC)) < due <= instant + _FURTHEST:
        raise ToolError("`at` must be in the next two years.", f"It is now {now:%A %Y-%m-%d %H:%M}.")
    return due.astimezone(now.tzinfo)
