"""Contacts, and what is known of each."""

from ..areas import Area
from . import pages

AREA = Area("contacts", pages.ROUTES)
