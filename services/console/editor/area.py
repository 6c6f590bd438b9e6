"""The editor's routes, and its place in the top bar."""

from ...translation import N_
from ..areas import Area, Entry
from . import pages, publishing

AREA = Area(
    "editor", [*pages.ROUTES, *publishing.ROUTES], Entry(N_("Team"), "/team", "team", "GetDraft"), in_place=False
)
