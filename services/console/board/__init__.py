"""The funnel board."""

from ...translation import N_
from ..areas import Area, Entry
from . import moves, pages

AREA = Area("board", [*pages.ROUTES, *moves.ROUTES], Entry(N_("Funnel"), "/funnel", "funnel", "ListDeals"))
