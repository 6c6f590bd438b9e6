"""The endpoint that Meta calls. It answers 200 only once Repasse has stored every message."""

import hashlib
import hmac
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web

from repasse.client import AlreadyExists, Client, InvalidArgument, RepasseError

from .messages import Json, echoed, incoming, is_for_the_team, profile_names
from .settings import Settings

log = logging.getLogger(__name__)

# Meta sends up to 3 MB.
_MOST_BYTES = 4 * 1024 * 1024
_STORE_SECONDS = 5
_MISSHAPEN = (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError)


class Webhook:
    def __init__(self, settings: Settings, client: Client) -> None:
        self._settings = settings
        self._client = client
        self.app = web.Application(client_max_size=_MOST_BYTES)
        self.app.add_routes([web.get("/webhook", self._verify), web.post("/webhook", self._receive)])

    async def _verify(self, request: web.Request) -> web.Response:
        """Meta asks this when the callback URL is saved."""
        token = self._settings.verify_token.get_secret_value()
        if request.query.get("hub.mode") != "subscribe" or not _same(request.query.get("hub.verify_token", ""), token):
            raise web.HTTPForbidden(text="wrong verify token")
        return web.Response(text=request.query.get("hub.challenge", ""))

    async def _receive(self, request: web.Request) -> web.Response:
        body = await request.read()
        digest = hmac.new(self._settings.app_secret.get_secret_value().encode(), body, hashlib.sha256).hexdigest()
        if not _same(request.headers.get("X-Hub-Signature-256", ""), f"sha256={digest}"):
            log.warning("refused a webhook with a wrong signature; if it came from Meta, check WHATSAPP_APP_SECRET")
            raise web.HTTPForbidden(text="wrong signature")
        try:
            for entry in json.loads(body)["entry"]:
                for change in entry.get("changes", []):
                    await self._take(change["field"], change["value"])
        except _MISSHAPEN:
            raise web.HTTPBadRequest(text="not a WhatsApp Cloud API webhook") from None
        except RepasseError as error:
            # Meta sends the whole webhook again, and Repasse knows the messages that it has already.
            log.error("Repasse did not store a message, so Meta will send it again: %s", error)
            raise web.HTTPServiceUnavailable from None
        return web.Response()

    async def _take(self, field: str, value: Json) -> None:
        if field not in ("messages", "smb_message_echoes"):
            return
        if (number := value["metadata"]["phone_number_id"]) != self._settings.phone_number_id:
            log.info("passed over a webhook for the phone number id %r", number)
            return
        router, names = self._client.router, profile_names(value.get("contacts", []))
        for message in filter(is_for_the_team, value.get("messages", [])):
            with _skipping_if_hopeless(message):
                await router.EnqueueMessage(incoming(self._settings, message, names), timeout=_STORE_SECONDS)
        for message in filter(is_for_the_team, value.get("message_echoes", [])):
            with _skipping_if_hopeless(message):
                await router.RecordMessage(echoed(self._settings, message), timeout=_STORE_SECONDS)
        for status in value.get("statuses", []):
            if status.get("status") == "failed":
                codes = [error.get("code") for error in status.get("errors", [])]
                log.error("WhatsApp accepted %r and then could not deliver it: error %s", status.get("id"), codes)


@contextmanager
def _skipping_if_hopeless(message: Json) -> Iterator[None]:
    """A message that no repeat could mend must not hold back the rest of its webhook."""
    try:
        yield
    except (InvalidArgument, AlreadyExists) as error:
        # These two come from the bridge's settings, which the operator can mend while Meta keeps the message.
        if any(field in ("workspace", "agent_id") for field, _ in error.violations):
            raise
        log.error("skipped the message %r: %s", message.get("id"), error)
    except _MISSHAPEN as error:
        log.error("skipped the message %r, which has an unknown shape: %s", message.get("id"), type(error).__name__)


def _same(given: str, expected: str) -> bool:
    """In constant time. Bytes, because `compare_digest` raises on text that is not ASCII."""
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())
