"""The playground, where a team is tried."""

from ...translation import N_
from ..areas import Area, Entry
from . import pages

AREA = Area("playground", pages.ROUTES, Entry(N_("Playground"), "/playground", "playground", "PublishSandbox"))
