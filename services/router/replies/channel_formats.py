"""What each channel allows, and how one writes for it."""

from dataclasses import dataclass

from google.protobuf.timestamp_pb2 import Timestamp

from repasse.v1.workspace_pb2 import Connection

from ...runtime.times import SECOND, timestamp
from ..conversations.state import State
from .markup import Markup

DEFAULT_CHANNEL = "whatsapp"


@dataclass(frozen=True)
class Channel:
    max_chars: int = 4096
    window_hours: int | None = None
    """How long after the contact's last message the business may still send free text."""
    title: str = ""
    style: str = ""
    """Tells a model how to write for it."""
    markup: Markup | None = None
    """None where it is not known, so that text goes as it was written."""


_CHAT = "Write to them briefly, in plain text: no Markdown headings, tables or links."
_KNOWN = {
    "whatsapp": Channel(4096, 24, "WhatsApp", _CHAT, "whatsapp"),
    "instagram": Channel(1000, 24, "Instagram", _CHAT, "plain"),
    "messenger": Channel(2000, 24, "Messenger", _CHAT, "plain"),
    "sms": Channel(
        1600,
        None,
        "SMS",
        "Write them a sentence or two of plain text: no Markdown or emoji.",
        "plain",
    ),
}


def channel_name(written: str) -> str:
    return written.strip().lower() or DEFAULT_CHANNEL


def channel_named(name: str) -> Channel:
    return _KNOWN.get(name, Channel())


def has_no_window(connection: Connection | None, thread: str) -> bool:
    """Evolution API writes as a phone does, to which no window applies. In Chatwoot it is an `Api` inbox."""
    service = connection and connection.WhichOneof("service")
    return service == "evolution" or (service == "chatwoot" and "/inboxes/Api/" in thread)


def window_end(channel: str, contact_sent_at: int) -> Timestamp | None:
    hours = channel_named(channel).window_hours
    return timestamp(contact_sent_at + hours * 3600 * SECOND) if hours and contact_sent_at else None


def window_is_closed(state: State) -> bool:
    hours = channel_named(state.channel).window_hours
    return hours is not None and state.now - state.contact_sent_at >= hours * 3600 * SECOND
