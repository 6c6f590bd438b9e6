"""Reports over a period."""

from ...translation import N_
from ..areas import Area, Entry
from ..endpoints import get
from . import cost, funnel, routing

_ROUTES = [get("/reports", funnel.show), get("/reports/cost", cost.show), get("/reports/routing", routing.show)]
AREA = Area("reports", _ROUTES, Entry(N_("Reports"), "/reports", "reports", "GetFunnelReport"))
