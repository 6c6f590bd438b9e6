"""The number that an address stands for."""

import re

from ...team import phones
from .errors import CallError

LID = "@lid"
"""Ends an id of WhatsApp's that hides the number."""
_JID = re.compile(r"\+?([0-9]+)(?::[0-9]+)?@(?:s\.whatsapp\.net|c\.us)", re.IGNORECASE)


def digits_of(address: str, region: str) -> str:
    """From the country code on. A backend that starts a conversation may have written the number in any usual form."""
    if jid := _JID.fullmatch(address := address.strip()):
        return jid[1]
    if not phones.looks_like_a_number(address):
        raise CallError("the contact's address is not a phone number")
    return phones.national(address, region) or re.sub("[^0-9]", "", address)
