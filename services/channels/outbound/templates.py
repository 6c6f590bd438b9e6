"""What may be sent once WhatsApp's 24-hour window has closed."""

import time
from collections.abc import Sequence

from repasse.v1.crm_pb2 import Contact
from repasse.v1.router_pb2 import Delivery
from repasse.v1.workspace_pb2 import WhatsAppTemplate

from ...team.stages import owner_of
from ...team.templates import render
from ..adapters.errors import CallError

CLOSED = "the 24-hour window is closed"
# Meta's clock decides, a moment after ours.
_MARGIN_SECONDS = 30
_PARAMETER_CHARS = 500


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
    filled = WhatsAppTemplate(name=chosen.name, language=chosen.language or "pt_BR")
    for parameter in chosen.parameters:
        # Meta refuses an empty value, and one with a line break, a tab or five spaces in a row.
        if not (value := " ".join(render(parameter, lambda key: values.get(key, "")).split())):
            raise CallError(f"{CLOSED}, and the contact has no {parameter} for the template {chosen.name!r}")
        filled.parameters.append(value[:_PARAMETER_CHARS])
    return filled
