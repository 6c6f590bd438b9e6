"""Messages as a model reads them: who wrote each, when, and in reply to what."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import takewhile
from typing import NamedTuple

from repasse.internal.v1.executor_pb2 import PromptMessage
from repasse.v1.crm_pb2 import MessageSource
from repasse.v1.router_pb2 import AUTHOR_AGENT, AUTHOR_CONTACT, AUTHOR_OPERATOR, Message

from ...team import tools
from ...team.prompt_tags import defused, marked

HISTORY_CHARS = 200_000
WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"
LATE_SECONDS = 900
_GAP_SECONDS = 3_600
_DAY_SECONDS = 86_400
_QUOTE_CHARS = 2_000


class Shown(NamedTuple):
    messages: list[PromptMessage]
    whole: bool
    """Whether none was left out."""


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


def shown(history: Sequence[Message], limit: int, now: datetime, *, whole: bool, drop_leading: bool) -> Shown:
    """The latest messages, bounded, starting on the contact's side, and with every agent's reply as the model's own."""
    kept: list[tuple[Message, str]] = []
    room = HISTORY_CHARS
    for message in reversed(history):
        if len(kept) == limit or room <= 0:
            whole = False
            break
        kept.append((message, text := readable(message).strip()[:room]))
        room -= len(text) + len(message.quoted_text[:_QUOTE_CHARS])
    while drop_leading and not whole and kept and kept[-1][0].author != AUTHOR_CONTACT:
        kept.pop()
    lines = transcript(kept[::-1], now)
    if lines and lines[0].assistant:
        lines.insert(0, PromptMessage(text="(The business wrote first.)" if whole else "(The conversation goes on.)"))
    return Shown(lines, whole)


def transcript(said: Sequence[tuple[Message, str]], now: datetime) -> list[PromptMessage]:
    """Each message's text under its marks. The first is dated too, unless it is of the last hour."""
    lines = []
    marks = _marks([message for message, _ in said], int(now.timestamp()), now)
    for above, (message, text) in zip(marks, said, strict=True):
        author = message.author
        body = marked("staff_message", text) if author == AUTHOR_OPERATOR else defused(text)
        lines.append(PromptMessage(assistant=author != AUTHOR_CONTACT, text=above + body + _sent_with(message)))
    return lines


def marks_of(messages: Sequence[Message], history: Sequence[Message], now: datetime) -> list[str]:
    """What stands above each of a turn's messages. It does not depend on when the turn runs."""
    return list(_marks(messages, written_at(history[-1]) if history else 0, now))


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
    return {field.name: value[:300] for field, value in source.ListFields()}


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _marks(messages: Sequence[Message], before: int, now: datetime) -> Iterator[str]:
    offset = int((now.utcoffset() or timedelta()).total_seconds())
    for message in messages:
        at = message.create_time.seconds
        late = at - written_at(message) if message.HasField("sent_at") else 0
        at -= late
        gap = at - before if before else 0
        # Across midnight even a short gap changes what "tomorrow" means.
        new_day = abs(gap) >= 60 and (at + offset) // _DAY_SECONDS != (before + offset) // _DAY_SECONDS
        dated = at and (late >= LATE_SECONDS or abs(gap) >= _GAP_SECONDS or new_day)
        marks = _time_mark(at, gap, late, now) if dated else ""
        if message.HasField("source"):
            marks += marked("message_source", as_json(source_as_data(message.source))) + "\n"
        if quoted := message.quoted_text:
            marks += marked("quoted_message", quoted[:_QUOTE_CHARS]) + "\n"
        yield marks
        before = at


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
