"""Messages as a model reads them: who wrote each, when, and in reply to what."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import takewhile

from repasse.internal.v1.executor_pb2 import PromptMessage
from repasse.v1.crm_pb2 import MessageSource
from repasse.v1.router_pb2 import AUTHOR_AGENT, AUTHOR_CONTACT, AUTHOR_OPERATOR, Message

from ...team import tools
from ...team.prompt_tags import defused, marked

HISTORY_CHARS = 200_000
WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"
LATE_SECONDS = 900
QUOTE_CHARS = 2_000
_GAP_SECONDS = 3_600
_DAY_SECONDS = 86_400


def readable(message: Message) -> str:
    """A message's text, with each attachment as its kind and its transcript."""
    if message.deleted:
        return "[deleted by its writer]"
    if not message.attachments or message.author == AUTHOR_AGENT:
        return message.text
    lines = [f"[{attachment.kind}] {attachment.text}".rstrip() for attachment in message.attachments]
    return "\n".join([*lines, message.text]).strip()


def unanswered(history: Sequence[Message]) -> list[Message]:
    """What the contact has written since the business last did, oldest first. An automatic message answers nothing."""
    latest_first = (message for message in reversed(history) if not message.automatic)
    return list(takewhile(lambda message: message.author == AUTHOR_CONTACT, latest_first))[::-1]


def transcript(said: Sequence[tuple[Message, str]], now: datetime) -> list[PromptMessage]:
    """Each message's text under its marks. None depends on the time of `now`, or no cache could hold it."""
    lines = []
    for above, (message, text) in zip(marks_of([message for message, _ in said], (), now), said, strict=True):
        author = message.author
        body = marked("staff_message", text) if author == AUTHOR_OPERATOR else defused(text)
        lines.append(PromptMessage(assistant=author != AUTHOR_CONTACT, text=above + body + _sent_with(message)))
    return lines


def marks_of(messages: Sequence[Message], history: Sequence[Message], now: datetime) -> Iterator[str]:
    """What stands above each of the messages that follow this history."""
    before = written_at(history[-1]) if history else 0
    for message in messages:
        at = message.create_time.seconds
        late = at - written_at(message) if message.HasField("sent_at") else 0
        at -= late
        dated = at and (late >= LATE_SECONDS or (before and are_apart(before, at, now)))
        marks = _time_mark(at, at - before if before else 0, late, now) if dated else ""
        if message.HasField("source"):
            marks += marked("message_source", as_json(source_as_data(message.source))) + "\n"
        if quoted := message.quoted_text:
            marks += marked("quoted_message", quoted[:QUOTE_CHARS]) + "\n"
        yield marks
        before = at


def are_apart(one: float, other: float, now: datetime) -> bool:
    """Across midnight even a short gap changes what "tomorrow" means."""
    if not 60 <= (gap := abs(one - other)) < _GAP_SECONDS:
        return gap >= _GAP_SECONDS
    return datetime.fromtimestamp(one, now.tzinfo).day != datetime.fromtimestamp(other, now.tzinfo).day


def written_at(message: Message) -> int:
    """In seconds; 0 if it is not known. A sender's clock that runs ahead is not believed."""
    stored, sent = message.create_time.seconds, message.sent_at.seconds
    return sent if 0 < sent < stored else stored


def moment(seconds: float, now: datetime) -> str:
    """In the time zone of `now`."""
    local = datetime.fromtimestamp(seconds, now.tzinfo)
    return f"{WEEKDAYS[local.weekday()]} {local.date()} {local.hour:02}:{local.minute:02}"


def span(seconds: float) -> str:
    unit, size = next((u, s) for u, s in (("day", _DAY_SECONDS), ("hour", 3_600), ("minute", 60)) if seconds >= s)
    count = round(seconds / size)
    return f"{count} {unit}{'s' * (count > 1)}"


def source_as_data(source: MessageSource) -> dict[str, str]:
    return {field.name: value[:300] for field, value in source.ListFields() if field.name != "click_id"}


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _sent_with(message: Message) -> str:
    """Names the tools, so that a model calls them again instead of copying these words."""
    if not (message.choices or message.attachments) or message.author != AUTHOR_AGENT:
        return ""
    told = [f"Sent by {tools.SEND_FILE.name}: {file.file_name}" for file in message.attachments]
    if choices := "; ".join(f"{number}. {choice}" for number, choice in enumerate(message.choices, 1)):
        told.append(f"Offered by {tools.CHOICES.name}: {choices}")
    return "\n" + marked("sent_with_reply", "\n".join(told))


def _time_mark(at: int, gap: int, late: int, now: datetime) -> str:
    after = f", {span(gap)} after the previous message" if gap >= _GAP_SECONDS else ""
    arrived = f". It arrived {span(late)} late" if late >= LATE_SECONDS else ""
    return marked("time_mark", f"Written on {moment(at, now)}{after}{arrived}") + "\n"
