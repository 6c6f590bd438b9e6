"""Campaigns: one template to an audience."""

from ..areas import Area

AREA = Area("campaigns", [], under="contacts")
