"""Campaigns: one template to an audience."""

from ..areas import Area
from . import starting, watching

AREA = Area("campaigns", [*starting.ROUTES, *watching.ROUTES], under="contacts")
