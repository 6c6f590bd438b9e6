"""The editor's routes, and its place in the top bar."""

from ...translation import N_
from ..areas import Area, Entry
from ..endpoints import get, post
from . import pages, publishing, saving, versions

AREA = Area(
    "editor",
    [
        get("/team", pages.start),
        get("/team/{slug}", pages.show),
        post("/team/{slug}", saving.save),
        *publishing.ROUTES,
        *versions.ROUTES,
    ],
    Entry(N_("Team"), "/team", "team", "GetDraft"),
)
