"""What each channel allows, and how one writes for it."""

from dataclasses import dataclass

DEFAULT_CHANNEL = "whatsapp"


@dataclass(frozen=True)
class Channel:
    most_chars: int = 4096
    window_hours: int | None = None
    """How long after the contact's last message the business may still send free text."""
    title: str = ""
    style: str = ""
    """Tells a model how to write for it."""


_CHAT = "Write to the contact as in a chat: short messages in plain text, with no Markdown headings, tables or links."
_KNOWN = {
    "whatsapp": Channel(4096, 24, "WhatsApp", _CHAT),
    "instagram": Channel(1000, 24, "Instagram", _CHAT),
    "messenger": Channel(2000, 24, "Messenger", _CHAT),
    "sms": Channel(
        1600, None, "SMS", "Write to the contact in a sentence or two of plain text, with no Markdown or emoji."
    ),
}


def channel_name(written: str) -> str:
    return written.strip().lower() or DEFAULT_CHANNEL


def channel_named(name: str) -> Channel:
    return _KNOWN.get(name, Channel())
