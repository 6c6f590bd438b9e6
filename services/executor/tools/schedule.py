"""`schedule_follow_up` and `cancel_follow_up`. They only record: the router does it if the turn commits."""

from datetime import UTC, datetime, timedelta

from repasse.internal.v1.executor_pb2 import RunRequest
from repasse.v1.router_pb2 import ScheduledFollowUp

from ...team import reminders, tools
from ...team.folding import canonical, fold
from ...team.message_templates import in_words
from ..models.dialogue import Json, ToolSpec, local_now
from .tool import Tool, ToolError, spec, text, text_argument

_FURTHEST = timedelta(days=730)
_INSTRUCTION_CHARS = 2_000
_SHOWN_CHARS = 200
_MAX_CHANGES = 50
_CANCEL = spec(tools.CANCEL_FOLLOW_UP, "Cancels a planned follow-up.", {"key": text()})


class Reminders:
    """The conversation's, as the run has left them so far."""

    def __init__(self, request: RunRequest) -> None:
        self._request = request
        self.waiting = list(request.reminders)
        self.changes: list[ScheduledFollowUp] = []

    def schedule_tool(self) -> Tool:
        return Tool(_schedule_spec(self._request), self._schedule)

    def cancel_tool(self) -> Tool:
        return Tool(_CANCEL, self._cancel)

    @property
    def undecided(self) -> list[ScheduledFollowUp]:
        """Those from before this run that it has neither replaced nor cancelled."""
        return [one for one in self.waiting if one.id]

    def cancel(self, reminder: ScheduledFollowUp) -> None:
        self._record(ScheduledFollowUp(key=reminders.key_of(reminder)))

    def listed(self, some: list[ScheduledFollowUp]) -> str:
        zone = local_now(self._request).tzinfo
        return "; ".join(
            f"{reminders.key_of(one)} at {one.due_time.ToDatetime(zone):%Y-%m-%d %H:%M} "
            f"({reminders.subject_of(one)[:_SHOWN_CHARS]})"
            for one in some
        )

    async def _schedule(self, arguments: Json) -> str:
        request = self._request
        due = _due(text_argument(arguments, "at", 100), local_now(request))
        template, key = self._template(arguments), text_argument(arguments, "key", reminders.KEY_CHARS, required=False)
        instruction = text_argument(arguments, "instruction", _INSTRUCTION_CHARS, required=not template)
        new = ScheduledFollowUp(instruction=instruction, agent=request.agent, template=template, key=fold(key) and key)
        new.due_time.FromDatetime(due)
        if len(reminders.after(new, self.waiting)) > request.max_reminders or len(self.changes) >= _MAX_CHANGES:
            raise ToolError("No more follow-ups can be scheduled now, so promise none.")
        replaced = [one for one in reminders.with_key(new.key, self.waiting) if one != new]
        self._record(new)
        told = [f"Scheduled for {due:%A %Y-%m-%d %H:%M}, with the key {reminders.key_of(new)}."]
        told += [f"It replaces: {self.listed(replaced)}."] * bool(replaced)
        if others := self.undecided:
            told.append(f"Also still set, so cancel any that no longer holds: {self.listed(others)}.")
        return " ".join(told)

    async def _cancel(self, arguments: Json) -> str:
        if not (found := reminders.with_key(text_argument(arguments, "key", reminders.KEY_CHARS), self.waiting)):
            raise ToolError("No follow-up has that key.", f"Planned: {self.listed(self.waiting) or 'none'}.")
        self.cancel(found[0])
        return f"Cancelled: {self.listed(found)}."

    def _record(self, change: ScheduledFollowUp) -> None:
        self.changes.append(change)
        self.waiting = reminders.after(change, self.waiting)

    def _template(self, arguments: Json) -> str:
        names = [template.name for template in self._request.templates]
        if not (asked := text_argument(arguments, "template", 600, required=False)):
            return ""
        if (name := canonical(asked, names)) is None:
            raise ToolError(f"`template` must be one of: {', '.join(names)}." if names else "Leave `template` out.")
        return name


def _schedule_spec(request: RunRequest) -> ToolSpec:
    about = "Messages the contact at a set time (a reminder, a return they asked for), even if they write first."
    when, what = (
        {"at": text("Local time, YYYY-MM-DD HH:MM.")},
        {"instruction": text("Private: what to say, in full detail.")},
    )
    key = {"key": text("Short name. The same one replaces.")}
    if not request.templates:
        return spec(tools.SCHEDULE, about, when | what, key)
    texts = "".join(f"\n- {one.name}: {' '.join(in_words(one).split())[:_SHOWN_CHARS]}" for one in request.templates)
    how = f"Sent as it is, with no instruction or if they are a day silent. Save the fields that it names.{texts}"
    return spec(
        tools.SCHEDULE, about, when, what | key | {"template": text(how, enum=[one.name for one in request.templates])}
    )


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
