"""Why a contact is left out, and why a campaign stopped itself, which the router says in English."""

import re

from ...translation import N_, _, number
from ..rewording import reworded

_LEFT_OUT = {
    "opted out": N_("Opted out"),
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
