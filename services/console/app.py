"""The console as an ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from ..client import Client
from ..runtime.settings import Settings
from . import (
    board,
    campaigns,
    contacts,
    improve,
    inbox,
    live,
    playground,
    reports,
    settings,
    shell,
    signing_in,
    workspaces,
)
from .editor import area as editor
from .endpoints import MAX_BODY_BYTES, refuse
from .feeds import Feeds
from .roles import caller_cache
from .sessions import Sessions
from .settings.callback import Channels

# In the top bar's order.
AREAS = (
    inbox.AREA,
    contacts.AREA,
    board.AREA,
    reports.AREA,
    editor.AREA,
    playground.AREA,
    settings.AREA,
    campaigns.AREA,
    improve.AREA,
)


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        """A browser must ask each time, or after an upgrade it would run old scripts beside new ones."""
        response = await super().get_response(path, scope)
        response.headers["cache-control"] = "no-cache"
        return response


def create_app(settings: Settings, *, made_up: bool = False, local_channels: str | None = None) -> Starlette:
    """It holds no key of its own: each request reaches the services with the key of whoever signed in.

    `local_channels` is a nearer way to the channels service than the one that the outside takes.
    """

    @asynccontextmanager
    async def connected(app: Starlette) -> AsyncIterator[None]:
        # A person is told of a failure at once, and decides whether to try again.
        async with Client(key="", settings=settings, retry=False) as client:
            app.state.keyless_client, app.state.callers = client, caller_cache(client)
            yield

    app = Starlette(
        routes=[
            *shell.ROUTES,
            *signing_in.ROUTES,
            *workspaces.ROUTES,
            *live.ROUTES,
            *(route for area in AREAS for route in area.routes),
            Route("/healthz", PlainTextResponse("ok"), methods=["GET"]),
            Mount("/static", _Files(directory=Path(__file__).with_name("static"))),
        ],
        exception_handlers={HTTPException: refuse},
        lifespan=connected,
        max_body_size=MAX_BODY_BYTES,
    )
    app.state.sessions, app.state.feeds, app.state.areas = Sessions(settings.console_secret), Feeds(), AREAS
    app.state.area_of = {route.endpoint: area for area in AREAS for route in area.routes}
    app.state.made_up = made_up
    app.state.channels = Channels(settings.channels_url or local_channels, local_channels or settings.channels_url)
    return app
