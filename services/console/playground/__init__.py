"""The playground, where a team is tried."""

from ...translation import N_
from ..areas import Area, Entry
from . import contact, pages, turns

AREA = Area(
    "playground",
    [*pages.ROUTES, *turns.ROUTES, *contact.ROUTES],
    Entry(N_("Playground"), "/playground", "playground", "PublishSandbox"),
)
