"""Serves `/channels/WORKSPACE/CONNECTION` to the services, and `/channels/WORKSPACE` to a workspace's key."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from itertools import islice

from aiohttp import web

from repasse.internal.v1.channels_pb2 import Arrival
from repasse.v1.roles_pb2 import ROLE_BUILDER

from ...runtime.auth import Authorizer
from ...runtime.errors import InvalidArgument, PermissionDenied, Unauthenticated, Unavailable
from ...runtime.web import serving_http
from .. import metrics
from ..adapters.adapter import Forged, Malformed, TooLarge
from ..adapters.loose_json import LooseJson
from ..connections.health import ConnectionHealth
from ..connections.registry import ConnectionRegistry, LiveConnection
from .arrivals import fitted, is_usable
from .inbox import Inbox

# Meta puts up to 1,000 updates in a webhook, and a number at its top speed makes 4,000 a second.
_MAX_ARRIVALS = 2_000
_MAX_IN_A_SECOND = 5_000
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


class WebhookServer:
    def __init__(
        self, authorizer: Authorizer, registry: ConnectionRegistry, inbox: Inbox, health: ConnectionHealth
    ) -> None:
        self._authorizer, self._registry, self._inbox, self._health = authorizer, registry, inbox, health
        self._second, self._counts = 0, Counter[LiveConnection]()

    def listening(self, host: str, port: int) -> AbstractAsyncContextManager[None]:
        app, webhook = web.Application(), "/channels/{workspace}/{connection}"
        app.router.add_get("/channels/{workspace}", self._show_health)
        app.router.add_get(webhook, self._for_a_connection(self._verify))
        app.router.add_post(webhook, self._for_a_connection(self._receive))
        return serving_http(app, host, port, "REPASSE_CHANNELS_PORT", shutdown_timeout=_CLOSING_SECONDS)

    def _for_a_connection(
        self, answer: Callable[[LiveConnection, web.Request], Awaitable[str]]
    ) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def handle(request: web.Request) -> web.Response:
            connection = None
            try:
                connection = await self._registry.named(
                    request.match_info["workspace"], request.match_info["connection"]
                )
                if connection is None:
                    return web.Response(status=404, text="there is no such connection")
                return web.Response(
                    text=await answer(connection, request), headers={"X-Content-Type-Options": "nosniff"}
                )
            except tuple(_REFUSALS) as error:
                status, outcome, words = next(found for kind, found in _REFUSALS.items() if isinstance(error, kind))
                metrics.WEBHOOKS.labels(connection.service if connection else "unknown", outcome).inc()
                if connection and isinstance(error, Forged):
                    self._health.note(connection, "forged")
                elif connection and isinstance(error, Unavailable):
                    self._health.fault(connection, "a webhook could not be stored", error)
                return web.Response(status=status, text=words)

        return handle

    async def _verify(self, connection: LiveConnection, request: web.Request) -> str:
        answer = connection.adapter.challenge(request.query)
        self._health.note(connection, "verified")
        return LooseJson(answer).text

    async def _receive(self, connection: LiveConnection, request: web.Request) -> str:
        async with asyncio.timeout(_READING_SECONDS):
            body = await connection.adapter.authentic_body(request.headers, request.content.iter_any())
        if connection.trouble:
            raise Forged
        # Only authentic webhooks count, or a stranger could use up a connection's allowance.
        if self._count(connection) > _MAX_IN_A_SECOND:
            raise TooMany
        try:
            arrivals = list(islice(connection.adapter.arrivals(LooseJson.parse(body)), _MAX_ARRIVALS + 1))
        except RecursionError:
            raise Malformed from None
        if len(arrivals) > _MAX_ARRIVALS:
            raise TooLarge
        by_number: dict[str, list[Arrival]] = {} if arrivals else {"": []}
        for arrival in arrivals:
            by_number.setdefault(arrival.number, []).append(arrival)
        for number, news in by_number.items():
            if owner := await self._registry.sharing_an_app(connection, number) if number else connection:
                await self._store(owner, news)
            else:
                why = f"no connection with this app's secret has the phone_number_id {number[:30]}"
                self._health.fault(connection, "a webhook came for another number", why)
        metrics.WEBHOOKS.labels(connection.service, "stored").inc()
        return ""

    async def _store(self, connection: LiveConnection, arrivals: list[Arrival]) -> None:
        if not await self._inbox.has_room(connection.workspace):
            raise TooMany
        if faults := [arrival.fault for arrival in arrivals if arrival.fault]:
            self._health.fault(connection, "the service reports a fault", faults[0])
        await self._inbox.add(connection, [fitted(arrival) for arrival in arrivals if is_usable(arrival)])
        self._health.note(connection, "received")

    def _count(self, connection: LiveConnection) -> int:
        if self._second != (second := int(time.monotonic())):
            self._second, self._counts = second, Counter()
        self._counts[connection] += 1
        return self._counts[connection]

    async def _show_health(self, request: web.Request) -> web.Response:
        workspace, key = request.match_info["workspace"], LooseJson(request.headers.get("Authorization")).text
        try:
            await self._authorizer.admit(key, ROLE_BUILDER, workspace)
            return web.json_response(await self._health.of(workspace))
        except (Unauthenticated, PermissionDenied, InvalidArgument) as error:
            return web.Response(status=403, text=error.message)
        except Unavailable as error:
            return web.Response(status=503, text=error.message)
