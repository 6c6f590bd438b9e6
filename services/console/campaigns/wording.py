"""A campaign in the reader's words: its text, and why it left a contact out or stopped."""

import re

from repasse.v1.workspace_pb2 import ContactField, WhatsAppTemplate, WorkspaceFile

from ...team.message_templates import parameters_of
from ...team.templates import FIELD_PREFIX, render
from ...translation import N_, _, number
from ..contacts.details import label_of
from ..rewording import reworded

_LEFT_OUT = {
    "opted out": N_("Opted out"),
    "waits for a person": N_("Paused or waiting for a person"),
    "left the audience": N_("No longer in the audience"),
    "was merged": N_("Merged with a contact who got it"),
    "in Chatwoot": N_("No WhatsApp conversation in Chatwoot"),
    "no phone number": N_("No phone number"),
    r"has no \{\{contact\.name\}\} for": N_("No name, which the template needs"),
    r"has no (?P<value>.+) for the template": N_("No value for %(value)s, which the template needs"),
}
_STOPS = {
    r"^(?P<failed>\d+) of the last (?P<last>\d+)": N_(
        "It stopped itself: %(failed)s of its last %(last)s messages failed."
    ),
    "^its connection": N_("It stopped itself: its connection was removed."),
    "^the funnel .(?P<name>.+). is gone": N_("It stopped itself: the funnel %(name)s was removed or renamed."),
    "^the stage .(?P<name>.+). is gone": N_("It stopped itself: the stage %(name)s was removed or renamed."),
}


def with_blanks(template: WhatsAppTemplate, file: WorkspaceFile) -> str:
    """Its text, with a label such as [Name] wherever a contact's own value goes."""
    declared, parameters = {field.key: field for field in file.contact_fields}, parameters_of(template)

    def blank(key: str) -> str:
        field = key.removeprefix(FIELD_PREFIX)
        return f"[{_('Name') if key == 'contact.name' else label_of(declared.get(field, ContactField(key=field)))}]"

    return render(template.text, lambda key: render(parameters[key], blank) if key in parameters else blank(key))


def why_left_out(english: str) -> str:
    return reworded(english, _LEFT_OUT) or english


def why_nobody(english: str) -> str:
    causes = re.findall(r"([0-9,]+) because ([^;]+)", english)
    if not causes:
        return _("No contact fits this audience. Choose more stages, or fewer tags.")
    told = "; ".join(f"{why_left_out(why)} ({number(int(count.replace(',', '')))})" for count, why in causes)
    return _("Everyone in this audience is left out: %(causes)s.", causes=told)


def why_stopped(english: str) -> str:
    return reworded(english, _STOPS) or _("It stopped itself.")
