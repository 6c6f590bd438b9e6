"""The console as an ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ..client import Client
from ..runtime.settings import Settings
from . import board, contacts, inbox, media, playground, secrets, signing_in
from .editor import pages as editor
from .editor import publishing
from .endpoints import MOST_BODY_BYTES, refuse
from .sessions import Sessions


def create_app(settings: Settings) -> Starlette:
    """It holds no key of its own: each request reaches the services with the key of whoever signed in."""

    @asynccontextmanager
    async def connected(app: Starlette) -> AsyncIterator[None]:
        async with Client(key="", settings=settings) as app.state.keyless_client:
            yield

    sections = (signing_in, editor, secrets, publishing, playground, inbox, media, board, contacts)
    app = Starlette(
        routes=[
            *(route for section in sections for route in section.ROUTES),
            Route("/healthz", PlainTextResponse("ok"), methods=["GET"]),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        ],
        exception_handlers={HTTPException: refuse},
        lifespan=connected,
        max_body_size=MOST_BODY_BYTES,
    )
    app.state.sessions = Sessions(settings.console_secret)
    return app
