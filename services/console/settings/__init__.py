"""A workspace's settings that take effect without publishing."""

from ...translation import N_
from ..areas import Area, Entry
from . import secrets

AREA = Area("settings", secrets.ROUTES, Entry(N_("Settings"), "/secrets", "settings", "ListSecrets"))
