"""What the services write in English around a message, in the reader's language: kinds, tags and failures."""

import json
import re

from ..team.templates import as_text
from ..translation import N_, _
from .rewording import reworded

_KINDS = {
    "audio": N_("Audio"),
    "image": N_("Photo"),
    "video": N_("Video"),
    "document": N_("File"),
    "file": N_("File"),
    "sticker": N_("Sticker"),
    "location": N_("Location"),
    "contacts": N_("Contact card"),
    "template": N_("WhatsApp template"),
    "empty message": N_("Empty message"),
    "order": N_("Order"),
    "product": N_("Product"),
    "edit of an earlier message": N_("Edit of an earlier message"),
    "unsupported": N_("Unsupported message"),
}
# By the channels' own words, or by Meta's code. The first that fits is the one.
_FAILURES = {
    "^this reminder fell due": N_("This was due while the AI was paused, and was not sent."),
    "^a person must make these": N_("The AI's changes to the contact were not saved. Make them by hand."),
    "was sent in its place": N_("The 24-hour window had closed, so a template went in its place."),
    r"window is closed|\b131047\b": N_("The 24-hour window had closed. The contact has to write first."),
    "may have arrived": N_("The channel did not confirm it. It may have arrived, so it was not sent again."),
    r"not on WhatsApp|\b131026\b": N_("This number cannot get WhatsApp messages."),
    r"\b131049\b": N_("Meta held it back, because the contact has had many marketing messages."),
    r"\b131050\b": N_("The contact asked WhatsApp for no more marketing messages."),
    r"\b131053\b": N_("WhatsApp does not take this file."),
    "a person took over": N_("A person took over before it was sent."),
    "^expired": N_("It waited too long to be sent."),
    "^the connection .* was removed": N_("Its connection was removed."),
    "": N_("The channel did not deliver it."),
}
_UNTOLD = {
    r"^Tell the contact how the call to (?P<tool>\S+) ended\.": N_(
        "The contact has not been told the outcome of the request for %(tool)s."
    )
}


def kind(name: str) -> str:
    """An attachment's. A backend may have kinds of its own."""
    return _(_KINDS[name]) if name in _KINDS else name


def untagged(text: str) -> str:
    """For a preview, which may start with a tag such as `[audio]`."""
    found = re.match(r"\[([a-z ]{1,30})\]:? ?", text)
    if not found or found[1] not in _KINDS:
        return text
    return ": ".join(filter(None, (kind(found[1]), text[found.end() :])))


def notice(text: str) -> str:
    """A notice is in the history if a template went for it, or if it failed."""
    if text.startswith("[window closed]"):
        return _("A follow-up was due after the 24-hour window had closed.")
    return untagged(text) if text.startswith("[template]") else _("A notice to the channel")


def note(text: str) -> str:
    """What could not be said to the contact. For an approval, the engine has its instruction to the agent."""
    return reworded(text, _UNTOLD) or text


def failure(detail: str) -> str:
    return reworded(detail, _FAILURES)


def arguments(call: str) -> list[tuple[str, str]]:
    """A call's, from their JSON object."""
    return [(name, as_text(value)) for name, value in json.loads(call or "{}").items()]
