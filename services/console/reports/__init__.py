"""Reports over a period."""

from ..areas import Area

AREA = Area("reports", [])
