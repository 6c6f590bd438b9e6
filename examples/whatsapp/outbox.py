"""Sends Repasse's deliveries through the Cloud API, and acknowledges each one once that is settled."""

import asyncio
import logging
import re
from collections import deque
from datetime import timedelta

import aiohttp

from repasse.client import Client, RepasseError
from repasse.v1.router_pb2 import NOTICE_KIND_WINDOW_CLOSED, Delivery, NoticeKind

from .messages import Json
from .settings import CHANNEL, Settings

log = logging.getLogger(__name__)

# A send ends well within the deadline, so that no other bridge is offered a delivery that this one is sending.
_SEND_SECONDS = 15
_ACK_DEADLINE = timedelta(seconds=30)
# By then the 24-hour window has closed.
_MOST_ATTEMPTS = timedelta(hours=24) // _ACK_DEADLINE
# Refusals of this message or this recipient: a bad value, the sender's own number, no WhatsApp, not on a test number's
# list, a closed window. Any other, such as a rate limit or an expired token, passes or can be mended.
_FINAL_CODES = (131009, 131021, 131026, 131030, 131047)
_TEMPLATE_CODES = range(132000, 133000)
_USER_ID = re.compile(r"[A-Z]{2}\.[A-Za-z0-9.]+")
_NOTICES = {kind: name.removeprefix("NOTICE_KIND_") for name, kind in NoticeKind.items()}


class Outbox:
    def __init__(self, settings: Settings, client: Client, http: aiohttp.ClientSession) -> None:
        self._settings = settings
        self._client = client
        self._http = http
        self._in_flight: dict[str, asyncio.Task[None]] = {}
        self._settled: deque[str] = deque(maxlen=10_000)

    async def run(self, ack_deadline: timedelta = _ACK_DEADLINE) -> None:
        """Repasse offers one delivery of a conversation at a time, so sending all at once keeps each one's order."""
        offers = self._client.deliveries(self._settings.workspace, channel=CHANNEL, ack_deadline=ack_deadline)
        try:
            async for delivery in offers:
                if delivery.id not in self._in_flight:
                    self._in_flight[delivery.id] = asyncio.create_task(self._handle(delivery))
        finally:
            await offers.aclose()
            # A send that was cut off here might have gone out, and would go out again after the restart.
            log.info("stopping, with %d deliveries to finish", len(self._in_flight))
            await asyncio.gather(*self._in_flight.values())

    async def _handle(self, delivery: Delivery) -> None:
        try:
            # One that is settled comes again only because its acknowledgement was late or lost.
            if delivery.id not in self._settled:
                if not await self._settle(delivery):
                    return
                self._settled.append(delivery.id)
            await self._client.ack(self._settings.workspace, delivery.id)
        except RepasseError as error:
            log.warning("%s was not acknowledged, and will be offered again: %s", delivery.id, error)
        finally:
            del self._in_flight[delivery.id]

    async def _settle(self, delivery: Delivery) -> bool:
        """False leaves it in the outbox, to be offered again after its deadline."""
        if delivery.HasField("reply"):
            return await self._send(delivery, "text", {"body": delivery.reply.text})
        if delivery.notice.kind == NOTICE_KIND_WINDOW_CLOSED and self._settings.template:
            template = {"name": self._settings.template, "language": {"code": self._settings.template_language}}
            return await self._send(delivery, "template", template)
        # This is the place to alert your staff.
        log.warning("conversation %s: %s", delivery.conversation_id, _NOTICES.get(delivery.notice.kind, "a notice"))
        return True

    async def _send(self, delivery: Delivery, kind: str, content: Json) -> bool:
        recipient = "recipient" if _USER_ID.fullmatch(delivery.address) else "to"
        message = {"messaging_product": "whatsapp", recipient: delivery.address, "type": kind, kind: content}
        try:
            refusal = await self._post(message)
        except (aiohttp.ClientError, TimeoutError) as error:
            refusal = {"message": type(error).__name__}
        if refusal is None:
            return True
        code = refusal.get("code")
        final = code in _FINAL_CODES or code in _TEMPLATE_CODES or delivery.attempt >= _MOST_ATTEMPTS
        outcome = "is dropped" if final else "will be tried again"
        log.error("a message in %s was not sent, and %s: %r", delivery.conversation_id, outcome, refusal.get("message"))
        return final

    async def _post(self, message: Json) -> Json | None:
        """The API's error, if there is one."""
        async with self._http.post(
            f"{self._settings.api_url.rstrip('/')}/{self._settings.phone_number_id}/messages",
            json=message,
            headers={"Authorization": f"Bearer {self._settings.access_token.get_secret_value()}"},
            timeout=aiohttp.ClientTimeout(total=_SEND_SECONDS),
            allow_redirects=False,
        ) as response:
            if response.status == 200:
                return None
            try:
                return dict((await response.json(content_type=None))["error"])
            except (LookupError, TypeError, ValueError):
                return {"message": f"HTTP {response.status}"}
