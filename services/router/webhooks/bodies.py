"""What a webhook's `body` template is filled with."""

import re
from urllib.parse import quote

from repasse.v1.crm_pb2 import Contact
from repasse.v1.events_pb2 import Event

from ...team.events import LINK_KEY
from .rules import payload_of

_LOCAL_CONSOLE = "http://127.0.0.1:8080"
# Chat applications read these as mentions, links and tags. No escape serves them all, and a lookalike does.
_LOOKALIKES = str.maketrans("<>@[]", "‹›＠［］")
_IN_A_HOST = re.compile(r"(?<=\w)\.(?=\w\w)")
_LINE_BREAKS_AND_OVERRIDES = re.compile("[\\s\x00-\x1f\x7f\u202a-\u202e\u2066-\u2069]+")


def values_of(event: Event, contact: Contact, console_url: str | None) -> dict[str, object]:
    address = next(iter(contact.addresses), "")
    inbox = f"{(console_url or _LOCAL_CONSOLE).rstrip('/')}/inbox"
    return {
        **payload_of(event),
        **{f"data.{key}": value for key, value in event.data.items()},
        "data.assignee": _inert(event.data.get("assignee", "")),
        "contact.name": _inert(_IN_A_HOST.sub("․", contact.name.replace("/", "／")) or address),
        "contact.address": _inert(address),
        LINK_KEY: f"{inbox}/{quote(event.conversation_id)}" if event.conversation_id else inbox,
    }


def _inert(text: str) -> str:
    """A contact chooses their own name."""
    return _LINE_BREAKS_AND_OVERRIDES.sub(" ", text).strip().translate(_LOOKALIKES)
