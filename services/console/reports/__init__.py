"""Reports over a period."""

from ...translation import N_
from ..areas import Area, Entry
from ..endpoints import get
from . import cost, funnel, replies, routing

_ROUTES = [
    get("/reports", funnel.show),
    get("/reports/cost", cost.show),
    get("/reports/routing", routing.show),
    get("/reports/replies", replies.show),
]
AREA = Area("reports", _ROUTES, Entry(N_("Reports"), "/reports", "reports", "GetFunnelReport"))
