"""The funnel board."""

from ...translation import N_
from ..areas import Area, Entry
from . import pages

AREA = Area("board", pages.ROUTES, Entry(N_("Funnel"), "/funnel", "funnel", "ListDeals"))
