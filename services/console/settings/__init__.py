"""A workspace's people, secrets and limits, and how its connections and webhooks are doing."""

from starlette.responses import Response

from ...translation import N_
from ..areas import Area, Entry
from ..endpoints import RequestContext, get, go
from . import callback, connections, limits, new_number, number_setup, people, secrets, webhooks


async def first_page(context: RequestContext) -> Response:
    return go("/settings/people" if context.can("ListApiKeys") else "/settings/connections")


_PAGES = people, connections, new_number, number_setup, callback, webhooks, secrets, limits
_ROUTES = [route for page in _PAGES for route in page.ROUTES]
AREA = Area(
    "settings", [get("/settings", first_page), *_ROUTES], Entry(N_("Settings"), "/settings", "settings", "ListSecrets")
)
