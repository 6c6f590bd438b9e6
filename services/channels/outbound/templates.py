"""What may be sent once WhatsApp's 24-hour window has closed."""

from collections.abc import Sequence

from repasse.v1.crm_pb2 import Contact
from repasse.v1.router_pb2 import Delivery
from repasse.v1.workspace_pb2 import WhatsAppTemplate

from ...runtime.times import SECOND, now_microseconds
from ...team.message_templates import TemplateUnusable, filled_in, stand_in_for
from ..adapters.errors import CallError

CLOSED = "the 24-hour window is closed"
# Meta's clock decides, a moment after ours.
_MARGIN_SECONDS = 30


def window_is_open(delivery: Delivery) -> bool:
    return now_microseconds() / SECOND + _MARGIN_SECONDS < delivery.window_end_time.seconds


def goes_as_text(delivery: Delivery) -> bool:
    """For a reply that is a template, where the service has templates. A header or a button is more than its text."""
    template = delivery.reply.template
    is_plain = template.text and not (template.header.ByteSize() or template.buttons.ByteSize())
    return bool(is_plain) and window_is_open(delivery)


def template_for(templates: Sequence[WhatsAppTemplate], contact: Contact, stage: str) -> WhatsAppTemplate:
    """The one that stands in for a message, filled in for the contact."""
    if contact.opted_out:
        raise CallError(f"{CLOSED}, and the contact has opted out of templates")
    if (chosen := stand_in_for(stage, templates)) is None:
        raise CallError(f"{CLOSED}, and the connection has no template{f' for the stage {stage!r}' if stage else ''}")
    try:
        return filled_in(chosen, contact.name, contact.fields)
    except TemplateUnusable as why:
        raise CallError(f"{CLOSED}, and {why}") from None
