"""What each channel allows, and how one writes for it."""

from dataclasses import dataclass

from .markup import Markup

DEFAULT_CHANNEL = "whatsapp"


@dataclass(frozen=True)
class Channel:
    most_chars: int = 4096
    window_hours: int | None = None
    """How long after the contact's last message the business may still send free text."""
    title: str = ""
    style: str = ""
    """Tells a model how to write for it."""
    markup: Markup | None = None
    """None where it is not known, so that text goes as it was written."""


_CHAT = "Write to the contact as in a chat: short messages in plain text, with no Markdown headings, tables or links."
_KNOWN = {
    "whatsapp": Channel(4096, 24, "WhatsApp", _CHAT, "whatsapp"),
    "instagram": Channel(1000, 24, "Instagram", _CHAT, "plain"),
    "messenger": Channel(2000, 24, "Messenger", _CHAT, "plain"),
    "sms": Channel(
        1600,
        None,
        "SMS",
        "Write to the contact in a sentence or two of plain text, with no Markdown or emoji.",
        "plain",
    ),
}


def channel_name(written: str) -> str:
    return written.strip().lower() or DEFAULT_CHANNEL


def channel_named(name: str) -> Channel:
    return _KNOWN.get(name, Channel())
