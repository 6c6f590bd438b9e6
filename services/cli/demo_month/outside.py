"""Stands in, on loopback, for WhatsApp and for the offices' own systems. Nothing that it takes goes anywhere."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import cycle

from aiohttp import web

from ...runtime.ids import new_id

_MAX_BYTES = 40_000_000


@asynccontextmanager
async def outside_world() -> AsyncIterator[str]:
    """Gives its `HOST:PORT`."""
    # A script cannot change its words, so the reply that it mends is one whose call succeeds the second time.
    statuses = cycle((409, 200))

    async def book(request: web.Request) -> web.Response:
        return web.Response(status=(status := next(statuses)), text="Agendado." if status == 200 else "Tente de novo.")

    async def accept(request: web.Request) -> web.Response:
        """In the form of WhatsApp's answers, the only ones that are read."""
        await request.read()
        return web.json_response({"id": new_id("media"), "messages": [{"id": new_id("wamid")}]})

    app = web.Application(client_max_size=_MAX_BYTES)
    app.add_routes([web.post("/agenda", book), web.route("*", "/{path:.*}", accept)])
    await (runner := web.AppRunner(app, access_log=None, shutdown_timeout=1)).setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
