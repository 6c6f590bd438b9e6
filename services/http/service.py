"""The HTTP service: a client of the three public services, which calls them with its caller's key."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from aiohttp import web

from repasse.v1 import router_pb2

from ..runtime.errors import StartupError
from ..runtime.rpc.peers import Peers
from ..runtime.rpc.server import Service
from ..runtime.settings import Settings
from ..runtime.web import serving_http
from .errors import as_connect_errors
from .files import Files
from .rpcs import Rpcs

_OPENAPI = Path(router_pb2.__file__).with_name("openapi.json")


@asynccontextmanager
async def open_service(settings: Settings, peers: Peers) -> AsyncIterator[Service]:
    if (port := settings.http_port) is None:
        raise StartupError("set REPASSE_HTTP_PORT to the port on which to serve HTTP")
    app, files = web.Application(middlewares=[as_connect_errors]), Files(peers.connections)
    app.router.add_get("/openapi.json", _openapi)
    app.router.add_post("/media/{workspace}", files.upload)
    app.router.add_get("/media/{workspace}/{media_id}", files.download, allow_head=False)
    app.router.add_post(r"/{service:repasse\.v1\.\w+}/{rpc}", Rpcs(peers.connections).call)
    # As over gRPC, a caller who leaves cancels the call.
    options = {"handler_cancellation": True, "shutdown_timeout": settings.shutdown_seconds or 0.1}

    async with AsyncExitStack() as open_port:

        @asynccontextmanager
        async def listening(host: str) -> AsyncIterator[None]:
            """The port answers until the drain, as gRPC's does, so that calls get the turns that they wait for."""
            await open_port.enter_async_context(serving_http(app, host, port, "REPASSE_HTTP_PORT", **options))
            yield

        yield Service([], open_port.aclose, listening=listening)


async def _openapi(_: web.Request) -> web.FileResponse:
    return web.FileResponse(_OPENAPI)
