"""What may be sent once WhatsApp's 24-hour window has closed."""

import time
from collections.abc import Sequence
from functools import partial
from urllib.parse import quote

from repasse.v1.crm_pb2 import Contact
from repasse.v1.router_pb2 import Delivery
from repasse.v1.workspace_pb2 import WhatsAppTemplate

from ...team.message_templates import HEADER_FILES, map_values
from ...team.stages import owner_of
from ...team.templates import keys_in, render
from ..adapters.errors import CallError

CLOSED = "the 24-hour window is closed"
# Meta's clock decides, a moment after ours.
_MARGIN_SECONDS = 30
_VALUE_CHARS = 500
_IN_A_URL = "buttons.urls", *(f"header.{kind}" for kind in HEADER_FILES)


def window_is_open(delivery: Delivery) -> bool:
    return time.time() + _MARGIN_SECONDS < delivery.window_end_time.seconds


def template_for(templates: Sequence[WhatsAppTemplate], contact: Contact, stage: str) -> WhatsAppTemplate:
    """The one that fits the stage best, filled in for the contact."""
    if contact.opted_out:
        raise CallError(f"{CLOSED}, and the contact has opted out of templates")
    chosen = owner_of(stage, ((template, template.stages) for template in templates))
    if (chosen := chosen or next((template for template in templates if not template.stages), None)) is None:
        raise CallError(f"{CLOSED}, and the connection has no template{f' for the stage {stage!r}' if stage else ''}")
    values = {"contact.name": contact.name, **{f"contact.fields.{key}": text for key, text in contact.fields.items()}}

    def fill(path: str, written: str) -> str:
        # In a URL, the contact's text is one part of it. Meta refuses a line break, a tab or five spaces in a row.
        escape = partial(quote, safe="") if path.startswith(_IN_A_URL) else str
        value = " ".join(render(written, lambda key: escape(values.get(key, "").strip()[:_VALUE_CHARS])).split())
        if not value or (escape is not str and not all(values.get(key) for key in keys_in(written))):
            raise CallError(f"{CLOSED}, and the contact has no {written} for the template {chosen.name!r}")
        return value

    filled = map_values(chosen, fill)
    filled.language = chosen.language or "pt_BR"
    return filled


def in_words(template: WhatsAppTemplate) -> str:
    """For the history."""
    named = (f"{name}: {value}" for name, value in sorted(template.named_parameters.items()))
    return "; ".join([template.name, *template.parameters, *named])
