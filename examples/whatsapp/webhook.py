"""The endpoint that Meta calls. It answers 200 only once Repasse has stored every message."""

import logging

from aiohttp import web

from repasse.channels.adapters.adapter import Forged, Malformed, TooLarge
from repasse.channels.adapters.whatsapp import WhatsApp
from repasse.channels.rules.arrivals import fitted, is_usable
from repasse.channels.rules.loose import Loose
from repasse.client import AlreadyExists, Client, InvalidArgument, RepasseError
from repasse.internal.v1.channels_pb2 import Arrival

from .messages import echoed, incoming, opt_out
from .outbox import Outbox
from .settings import Settings

log = logging.getLogger(__name__)

_STORE_SECONDS = 5


class Webhook:
    def __init__(self, settings: Settings, client: Client, whatsapp: WhatsApp, outbox: Outbox) -> None:
        self._settings, self._client, self._whatsapp, self._outbox = settings, client, whatsapp, outbox
        self.app = web.Application()
        self.app.add_routes([web.get("/webhook", self._verify), web.post("/webhook", self._receive)])

    async def _verify(self, request: web.Request) -> web.Response:
        """Meta asks this when the callback URL is saved."""
        try:
            return web.Response(text=self._whatsapp.challenge(request.query))
        except Forged:
            raise web.HTTPForbidden(text="wrong verify token") from None

    async def _receive(self, request: web.Request) -> web.Response:
        try:
            body = await self._whatsapp.authentic_body(request.headers, request.content.iter_any())
            for arrival in self._whatsapp.arrivals(Loose.parse(body)):
                if arrival.fault:
                    log.error("%r", arrival.fault)
                elif is_usable(arrival):
                    await self._take_or_skip(fitted(arrival))
        except Forged:
            log.warning("refused a webhook with a wrong signature; if it came from Meta, check WHATSAPP_APP_SECRET")
            raise web.HTTPForbidden(text="wrong signature") from None
        except TooLarge:
            return web.Response(status=413, text="the webhook is too large")
        except Malformed:
            raise web.HTTPBadRequest(text="not a WhatsApp Cloud API webhook") from None
        except RepasseError as error:
            # Meta sends the whole webhook again, and Repasse knows the messages that it has already.
            log.error("Repasse did not store a message, so Meta will send it again: %s", error)
            raise web.HTTPServiceUnavailable from None
        return web.Response()

    async def _take_or_skip(self, arrival: Arrival) -> None:
        """A message that no repeat could mend must not hold back the rest of its webhook."""
        try:
            await self._take(arrival)
        except (InvalidArgument, AlreadyExists) as error:
            # These two come from the bridge's settings, which the operator can mend while Meta keeps the message.
            if any(field in ("workspace", "agent_id") for field, _ in error.violations):
                raise
            log.error("skipped the message %r: %s", arrival.id, error)

    async def _take(self, arrival: Arrival) -> None:
        if arrival.opts_out and arrival.contact.address:
            await opt_out(self._client, self._settings.workspace, arrival.contact.address)
        if arrival.HasField("from_contact"):
            await self._client.router.EnqueueMessage(incoming(self._settings, arrival), timeout=_STORE_SECONDS)
        elif arrival.HasField("from_business"):
            await self._client.router.RecordMessage(echoed(self._settings, arrival), timeout=_STORE_SECONDS)
        elif arrival.HasField("receipt"):
            await self._outbox.pass_on(arrival.id, arrival.receipt)
