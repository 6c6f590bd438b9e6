"""Contacts, and what is known of each."""

from ...translation import N_
from ..areas import Area, Entry
from . import actions, exports, imports, merging, notes, pages

# Those with a fixed path come before a contact's own.
_ROUTES = [*imports.ROUTES, *exports.ROUTES, *pages.ROUTES, *actions.ROUTES, *notes.ROUTES, *merging.ROUTES]
AREA = Area("contacts", _ROUTES, Entry(N_("Contacts"), "/contacts", "person", "ListContacts"))
