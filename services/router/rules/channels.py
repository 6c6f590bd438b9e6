"""What each channel allows."""

from dataclasses import dataclass

DEFAULT_CHANNEL = "whatsapp"


@dataclass(frozen=True)
class Channel:
    most_chars: int = 4096
    window_hours: int | None = None
    """How long after the contact's last message the business may still send free text."""


_KNOWN = {
    "whatsapp": Channel(4096, 24),
    "instagram": Channel(1000, 24),
    "messenger": Channel(2000, 24),
    "sms": Channel(1600),
}


def channel_name(written: str) -> str:
    return written.strip().lower() or DEFAULT_CHANNEL


def channel_named(name: str) -> Channel:
    return _KNOWN.get(name, Channel())
