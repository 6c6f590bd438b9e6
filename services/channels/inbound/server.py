"""Serves `/channels/WORKSPACE/CONNECTION` to the services, and `/channels/WORKSPACE` to a workspace's key."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from itertools import islice

from aiohttp import web

from repasse.v1.roles_pb2 import ROLE_BUILDER

from ...runtime.auth import Gate
from ...runtime.database import Database
from ...runtime.errors import InvalidArgument, PermissionDenied, StartupError, Unauthenticated, Unavailable
from .. import metrics
from ..adapters.adapter import Forged, Malformed, TooLarge
from ..adapters.loose_json import Loose
from ..connections.health import Health
from ..connections.registry import Line, Lines
from . import storage as inbox
from .arrivals import fitted, is_usable
from .inbox import Inbox

# Meta puts up to 1,000 updates in a webhook, and a number at its top speed makes 4,000 a second.
_MOST_ARRIVALS = 2_000
_MOST_IN_A_SECOND = 5_000
_READING_SECONDS = 60
_CLOSING_SECONDS = 5


class TooMany(Exception):
    """The connection sends faster than its limit, or the workspace's inbox is full."""


# Chatwoot repeats a webhook only after a 429 or a 500, so an outage is never a 503.
_REFUSALS: dict[type[Exception], tuple[int, str, str]] = {
    Forged: (403, "forged", "the signature or the token is wrong, or the connection's secret is not set"),
    Malformed: (400, "malformed", "this is not a webhook of the connection's service"),
    TooLarge: (413, "too_large", "the webhook is too large"),
    TooMany: (429, "too_many", "too many webhooks are waiting; send it again later"),
    TimeoutError: (408, "failed", "the webhook came too slowly"),
    ConnectionError: (400, "failed", "the webhook was cut short"),
    web.RequestPayloadError: (400, "malformed", "the webhook's body cannot be read"),
    Unavailable: (500, "failed", "the webhook could not be stored; send it again"),
}


class Http:
    def __init__(self, database: Database, gate: Gate, lines: Lines, work: Inbox, health: Health) -> None:
        self._database, self._gate, self._lines, self._inbox, self._health = database, gate, lines, work, health
        self._second, self._counts = 0, dict[tuple[str, str], int]()

    @asynccontextmanager
    async def listening(self, host: str, port: int) -> AsyncIterator[None]:
        app, webhook = web.Application(), "/channels/{workspace}/{connection}"
        app.router.add_get("/channels/{workspace}", self._show_health)
        app.router.add_get(webhook, self._for_a_line(self._verify))
        app.router.add_post(webhook, self._for_a_line(self._receive))
        # An access log would hold the verify token, which comes in a URL.
        runner = web.AppRunner(app, access_log=None, auto_decompress=False, shutdown_timeout=_CLOSING_SECONDS)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, host, port).start()
            except OSError as error:
                raise StartupError(
                    f"cannot take webhooks on port {port}: {error}; check REPASSE_CHANNELS_PORT"
                ) from None
            yield
        finally:
            await runner.cleanup()

    def _for_a_line(
        self, answer: Callable[[Line, web.Request], Awaitable[str]]
    ) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def handle(request: web.Request) -> web.Response:
            line = None
            try:
                line = await self._lines.find(request.match_info["workspace"], request.match_info["connection"])
                if line is None:
                    return web.Response(status=404, text="there is no such connection")
                return web.Response(text=await answer(line, request), headers={"X-Content-Type-Options": "nosniff"})
            except tuple(_REFUSALS) as error:
                status, outcome, words = next(found for kind, found in _REFUSALS.items() if isinstance(error, kind))
                metrics.WEBHOOKS.labels(line.service if line else "unknown", outcome).inc()
                if line and isinstance(error, Forged):
                    self._health.note(line, "forged")
                return web.Response(status=status, text=words)

        return handle

    async def _verify(self, line: Line, request: web.Request) -> str:
        answer = line.adapter.challenge(request.query)
        self._health.note(line, "verified")
        return Loose(answer).text

    async def _receive(self, line: Line, request: web.Request) -> str:
        async with asyncio.timeout(_READING_SECONDS):
            body = await line.adapter.authentic_body(request.headers, request.content.iter_any())
        if line.trouble:
            raise Forged
        # Only authentic webhooks count, or a stranger could use up a connection's allowance.
        if self._count(line) > _MOST_IN_A_SECOND or not await self._inbox.has_room(line.workspace):
            raise TooMany
        try:
            arrivals = list(islice(line.adapter.arrivals(Loose.parse(body)), _MOST_ARRIVALS + 1))
        except RecursionError:
            raise Malformed from None
        if len(arrivals) > _MOST_ARRIVALS:
            raise TooLarge
        if faults := [arrival.fault for arrival in arrivals if arrival.fault]:
            self._health.fault(line, "the service reports a fault", faults[0])
        if news := [fitted(arrival) for arrival in arrivals if is_usable(arrival)]:
            await inbox.add(self._database, line.workspace, line.name, news)
            self._inbox.wake(line.workspace)
        metrics.WEBHOOKS.labels(line.service, "stored").inc()
        self._health.note(line, "received")
        return ""

    def _count(self, line: Line) -> int:
        if self._second != (second := int(time.monotonic())):
            self._second, self._counts = second, {}
        count = self._counts[line.workspace, line.name] = self._counts.get((line.workspace, line.name), 0) + 1
        return count

    async def _show_health(self, request: web.Request) -> web.Response:
        workspace, key = request.match_info["workspace"], Loose(request.headers.get("Authorization")).text
        try:
            await self._gate.admit(key, ROLE_BUILDER, workspace)
            return web.json_response(await self._health.of(workspace))
        except (Unauthenticated, PermissionDenied, InvalidArgument) as error:
            return web.Response(status=403, text=error.message)
        except Unavailable as error:
            return web.Response(status=503, text=error.message)
