"""What holds for an event from any service: how it is named, and what it may hold."""

import hashlib
import time
from decimal import Decimal

from google.protobuf.message import Message

from repasse.internal.v1.channels_pb2 import Arrival, InboundFile, MessageContent
from repasse.v1.router_pb2 import Attachment

from ...team import limits
from ..adapters.loose_json import LooseJson, joined

EDIT = "edit of an earlier message"
_MAX_FILES = 20
# With the text at half of the router's limit, these fit in the rest.
_ASIDE_CHARS = 10_000


def key_of(*parts: str) -> str:
    """Stands for a service's id wherever one is kept, since WhatsApp's ids spell out the contact's number."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:40]


def name_of(arrival: Arrival) -> str:
    """The same for each repeat of an event."""
    return f"{arrival.id}/{arrival.receipt.state}" if arrival.HasField("receipt") else arrival.id


def described(kind: str, text: str = "") -> InboundFile:
    """Something that is no file. Even with no words, the agent learns that it came, and can ask."""
    return InboundFile(attachment=Attachment(kind=kind.strip() or "unknown", text=text))


def money(amount: Decimal | int, currency: LooseJson) -> str:
    return joined(currency, f"{amount:.2f}", by=" ")


def is_apps_own(content: MessageContent) -> bool:
    """The Business app starts its greeting and its away message with an invisible mark."""
    return content.text.startswith("\u200e")


def content_in(arrival: Arrival) -> MessageContent | None:
    if arrival.HasField("from_contact"):
        return arrival.from_contact
    return arrival.from_business if arrival.HasField("from_business") else None


def as_words(arrival: Arrival) -> Arrival:
    """With nothing left of a message that the router might refuse."""
    if (content := content_in(arrival)) is not None:
        files = (joined(f"[{file.attachment.kind}]", file.attachment.text, by=" ") for file in content.files)
        content.text = joined(*files, content.text, by="\n")
        for field in ("files", "quoted_id", "quoted_text", "source"):
            content.ClearField(field)
        arrival.contact.ClearField("aliases")
    return arrival


def is_usable(arrival: Arrival) -> bool:
    needs_nobody = arrival.HasField("receipt")
    return bool(arrival.id and (needs_nobody or 0 < len(arrival.contact.address.strip()) <= limits.ADDRESS))


def fitted(arrival: Arrival) -> Arrival:
    """Cuts it to the router's limits, so that no long name or odd time costs a message."""
    now = int(time.time())
    arrival.time = min(arrival.time or now, now)
    _cut(arrival.contact, name=limits.NAME, thread=limits.ADDRESS)
    aliases = [alias for alias in arrival.contact.aliases if 0 < len(alias.strip()) <= limits.ADDRESS]
    arrival.contact.aliases[:] = aliases
    _cut(arrival.edit, text=limits.TEXT // 2)
    if (content := content_in(arrival)) is not None:
        for attachment in (file.attachment for file in content.files):
            # The router takes the text of audio for its transcript, so a caption would keep it from being heard.
            if attachment.text and attachment.mime_type.startswith("audio/"):
                content.text, attachment.text = joined(content.text, attachment.text, by="\n"), ""
        _cut(content, text=limits.TEXT // 2, quoted_text=_ASIDE_CHARS, author=limits.NAME)
        _cut(content.source, kind=limits.NAME, id=limits.NAME, title=2_000, url=2_000, click_id=2_000)
        del content.files[_MAX_FILES:]
        if not (content.text.strip() or content.files):
            content.files.append(described("empty message"))
        for file in content.files:
            _cut(file.attachment, kind=limits.NAME, mime_type=limits.NAME, file_name=255, text=_ASIDE_CHARS)
    return arrival


def _cut(message: Message, **limit: int) -> None:
    for field, chars in limit.items():
        if len(value := getattr(message, field)) > chars:
            setattr(message, field, value[:chars])
