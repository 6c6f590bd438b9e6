"""A workspace's people, secrets and limits, and how its connections and webhooks are doing."""

from starlette.responses import Response

from ...translation import N_
from ..areas import Area, Entry
from ..endpoints import RequestContext, get, go
from . import connections, limits, people, secrets, webhooks


async def first_page(context: RequestContext) -> Response:
    return go("/settings/people" if context.can("ListApiKeys") else "/settings/connections")


_ROUTES = [route for page in (people, connections, webhooks, secrets, limits) for route in page.ROUTES]
AREA = Area(
    "settings", [get("/settings", first_page), *_ROUTES], Entry(N_("Settings"), "/settings", "settings", "ListSecrets")
)
