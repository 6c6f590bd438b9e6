"""Sends Repasse's deliveries through the Cloud API, and reports what became of each."""

import asyncio
import io
import logging
from collections import deque
from datetime import timedelta
from typing import NamedTuple

from repasse.channels.adapters.whatsapp import WhatsApp
from repasse.channels.adapters.whatsapp_webhooks import CHANNEL
from repasse.channels.rules.parts import Part
from repasse.channels.rules.refusals import NotNow, OptedOut, Refused, Unanswered
from repasse.channels.rules.templates import CLOSED, window_is_open
from repasse.client import Client, NotFound, RepasseError
from repasse.v1 import router_pb2 as pb
from repasse.v1.workspace_pb2 import WhatsAppTemplate

from .messages import opt_out
from .settings import Settings

log = logging.getLogger(__name__)

# A send ends well within the deadline, so that no other bridge is offered a delivery that this one is sending.
_SEND_SECONDS = 15
_ACK_DEADLINE = timedelta(seconds=30)
# By then the 24-hour window has closed.
_MOST_ATTEMPTS = timedelta(hours=24) // _ACK_DEADLINE
_NOTICES = {kind: name.removeprefix("NOTICE_KIND_") for name, kind in pb.NoticeKind.items()}


class Sent(NamedTuple):
    whatsapp_id: str
    delivery_id: str
    is_last: bool


class Outbox:
    def __init__(self, settings: Settings, client: Client, whatsapp: WhatsApp) -> None:
        self._settings, self._client, self._whatsapp = settings, client, whatsapp
        self._in_flight: dict[str, asyncio.Task[None]] = {}
        self._sent: deque[Sent] = deque(maxlen=10_000)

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

    async def pass_on(self, whatsapp_id: str, receipt: pb.DeliveryReport) -> None:
        """WhatsApp says later that a message was delivered, was read or has failed."""
        if failed := receipt.state == pb.DELIVERY_STATE_FAILED:
            log.error("WhatsApp accepted %r and then could not deliver it: %r", whatsapp_id, receipt.detail)
        sent = next((sent for sent in reversed(self._sent) if sent.whatsapp_id == whatsapp_id), None)
        # A report takes the delivery out of the outbox, which its first parts' progress must not do.
        if sent and (failed or sent.is_last):
            await self._report(sent.delivery_id, receipt.state, receipt.detail)

    async def _handle(self, delivery: pb.Delivery) -> None:
        try:
            await self._settle(delivery)
        except RepasseError as error:
            log.warning("%s was not reported, and will be offered again: %s", delivery.id, error)
        finally:
            del self._in_flight[delivery.id]

    async def _settle(self, delivery: pb.Delivery) -> None:
        """With no report it stays in the outbox, to be offered again after its deadline."""
        try:
            await self._send(delivery)
        except Refused as error:
            # Meta's words may quote the token.
            detail = str(error).replace(self._settings.access_token.get_secret_value(), "[token]")
            passes = isinstance(error, NotNow | Unanswered) and delivery.attempt < _MOST_ATTEMPTS
            outcome = "will be tried again" if passes else "is given up"
            log.error("a message in %s was not sent, and %s: %r", delivery.conversation_id, outcome, detail)
            if isinstance(error, OptedOut):
                await opt_out(self._client, self._settings.workspace, delivery.address)
            if not passes:
                await self._report(delivery.id, pb.DELIVERY_STATE_FAILED, detail)
        else:
            await self._report(delivery.id, pb.DELIVERY_STATE_SENT)

    async def _send(self, delivery: pb.Delivery) -> None:
        parts = self._parts(delivery)
        # A delivery comes again if a later part had to wait, or if its report was lost.
        done = sum(sent.delivery_id == delivery.id for sent in self._sent)
        for number, part in enumerate(parts[done:], done + 1):
            try:
                async with asyncio.timeout(_SEND_SECONDS):
                    whatsapp_id = await self._whatsapp.send(delivery.address, part, await self._file_of(part))
            except TimeoutError:
                raise Unanswered(f"no answer came within {_SEND_SECONDS} s") from None
            self._sent.append(Sent(whatsapp_id, delivery.id, number == len(parts)))

    def _parts(self, delivery: pb.Delivery) -> list[Part]:
        if delivery.HasField("reply"):
            if delivery.HasField("window_end_time") and not window_is_open(delivery):
                raise Refused(CLOSED)
            return self._whatsapp.parts_of_reply(delivery.reply)
        if delivery.notice.kind == pb.NOTICE_KIND_WINDOW_CLOSED and (name := self._settings.template):
            return [Part(template=WhatsAppTemplate(name=name, language=self._settings.template_language))]
        # This is the place to alert your staff.
        log.warning("conversation %s: %s", delivery.conversation_id, _NOTICES.get(delivery.notice.kind, "a notice"))
        return []

    async def _file_of(self, part: Part) -> io.BytesIO:
        if part.file is None:
            return io.BytesIO()
        request = pb.GetMediaRequest(workspace=self._settings.workspace, media_id=part.file.media_id)
        try:
            return io.BytesIO(b"".join([piece.content async for piece in self._client.router.GetMediaStream(request)]))
        except NotFound:
            raise Refused("its file is no longer stored") from None

    async def _report(self, delivery_id: str, state: pb.DeliveryState.ValueType, detail: str = "") -> None:
        report = pb.DeliveryReport(id=delivery_id, state=state, detail=detail)
        await self._client.router.ReportDeliveries(
            pb.ReportDeliveriesRequest(workspace=self._settings.workspace, reports=[report])
        )
