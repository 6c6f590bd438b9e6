"""Sends one delivery, part by part. A part that is recorded as sent is never sent again."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO

from repasse.v1.crm_pb2 import GetContactRequest
from repasse.v1.router_pb2 import (
    NOTICE_KIND_WINDOW_CLOSED,
    Delivery,
    GetMediaRequest,
    PauseConversationRequest,
)

from ...runtime.cache import Cache
from ...runtime.database import Database
from ...runtime.errors import FailedPrecondition, NotFound
from ...runtime.jobs import Postponed
from ...runtime.retry import while_unavailable
from ...runtime.rpc.peers import Peers
from ...runtime.tasks import Tasks
from ...team.message_templates import in_words, templates_of
from ..adapters.adapter import PIECE_BYTES, Adapter, RateLimit
from ..adapters.errors import CallError, OutcomeUnknown
from ..adapters.http_client import FILE_SECONDS
from ..connections.presence import Presence
from ..connections.registry import LiveConnection
from ..inbound import storage as inbox
from . import rate_limits, sends
from .leases import Lease
from .parts import Part
from .templates import CLOSED, goes_as_text, template_for, window_is_open

_RECORDING_SECONDS = 600
_LATE_RECORD_SECONDS = 2
_POLL_SECONDS = 0.25


class LeaseLost(Exception):
    """Another replica has the delivery now, or it has left the outbox, or the router says that it may not go now."""


class Replaced(Exception):
    """The contact got a template, and not the reply."""


class DeliverySender:
    def __init__(self, database: Database, peers: Peers, presence: Presence) -> None:
        self._database, self._peers, self._presence = database, peers, presence
        self._rate_limits = Cache(_rate_limit_of, size=10_000, seconds=3_600)

    async def send(self, connection: LiveConnection, delivery: Delivery, lease: Lease) -> list[Part]:
        """What it went as, which is nothing for a notice that means nothing to the service."""
        adapter, is_reply = connection.adapter, delivery.HasField("reply")
        is_template = delivery.reply.HasField("template")
        if delivery.notice.kind == NOTICE_KIND_WINDOW_CLOSED:
            parts = [await self._template(connection, delivery)]
        elif is_template:
            parts = _parts_of_template(adapter, delivery)
        else:
            parts = adapter.parts_of_reply(delivery.reply) if is_reply else adapter.parts_of_notice(delivery.notice)
        for number, part in enumerate(parts, 1):
            name = f"{delivery.id}/{number}"
            if await self._was_sent(name, lease):
                continue
            if is_reply and not is_template and adapter.takes_templates(delivery) and not window_is_open(delivery):
                await self._replace(connection, delivery, lease)
            await self._send_part(connection, delivery, lease, part, name, is_last=number == len(parts))
        if is_reply:
            self._presence.offer(partial(adapter.stop_typing, delivery.address))
        return parts

    async def _replace(self, connection: LiveConnection, delivery: Delivery, lease: Lease) -> None:
        """All the replies of one turn, or the pieces of one person's message, share one template."""
        part, name = (
            await self._template(connection, delivery),
            f"{delivery.turn_id or delivery.id.partition('.')[0]}/template",
        )
        if "taken" not in await sends.outcomes_of(self._database, name):
            await self._send_part(connection, delivery, lease, part, name, is_last=False)
        raise Replaced(f"{CLOSED}, so the template {part.template and part.template.name!r} was sent in its place")

    async def _template(self, connection: LiveConnection, delivery: Delivery) -> Part:
        request = GetContactRequest(workspace=connection.workspace, address=delivery.address)
        try:
            contact = (await self._peers.crm.GetContact(request)).contact
        except NotFound:
            raise CallError("the contact was erased") from None
        stage = delivery.notice.stage or next((deal.stage for deal in contact.deals), "")
        templates = templates_of(connection.adapter.connection) if connection.adapter.takes_templates(delivery) else ()
        template = template_for(templates, contact, stage)
        return Part(in_words(template), template=template)

    async def _was_sent(self, name: str, lease: Lease) -> bool:
        # The router offers a delivery again after an outage of its own, though another replica is still sending it.
        outcomes = await sends.outcomes_of(self._database, name)
        while "in flight" in outcomes and "taken" not in outcomes:
            await asyncio.sleep(_POLL_SECONDS)
            outcomes = await sends.outcomes_of(self._database, name)
        if outcomes == {"unknown"}:
            # Its sender may only have lost the database for a while, or its echo may be waiting in the inbox.
            await asyncio.sleep(min(_LATE_RECORD_SECONDS, lease.seconds))
            outcomes = await sends.outcomes_of(self._database, name)
        return "taken" in outcomes

    async def _send_part(
        self, connection: LiveConnection, delivery: Delivery, lease: Lease, part: Part, name: str, *, is_last: bool
    ) -> None:
        connection.check()
        contact_limit = connection.adapter.contact_rate_limit
        if not await rate_limits.take(self._database, connection.workspace, delivery.conversation_id, *contact_limit):
            raise Postponed(contact_limit.seconds)
        async with content_of(self._peers, connection.workspace, part) as content:
            await self._wait_for_its_turn(connection, delivery)
            if not await lease.renew(sending=True):
                raise LeaseLost
            about = {
                "workspace": connection.workspace,
                "connection": connection.id,
                "digest": connection.key(part.text.strip()),
            }
            send = await sends.begin(
                self._database, lease.seconds, delivery_id=delivery.id, part=name, is_last=is_last, **about
            )
            try:
                async with Tasks() as tasks:
                    tasks.every(lease.seconds / 3, partial(sends.renew, self._database, send, lease.seconds))
                    service_id = await connection.adapter.send(delivery.address, part, content)
            except CallError as error:
                lost = isinstance(error, OutcomeUnknown)
                await (sends.renew(self._database, send, 0) if lost else sends.drop(self._database, send))
                raise
        key = connection.key(service_id or send)
        await while_unavailable(partial(sends.record, self._database, send, key), _RECORDING_SECONDS)

    async def _wait_for_its_turn(self, connection: LiveConnection, delivery: Delivery) -> None:
        wait = rate_limits.wait_behind_others if delivery.proactive else rate_limits.wait
        workspace, limit = connection.workspace, await self._rate_limits.get(connection)
        await wait(self._database, workspace, f"{workspace}/{connection.id}", *limit)
        if not delivery.proactive:
            return
        is_unattended = delivery.turn_id or delivery.reply.HasField("template")
        if is_unattended and await connection.adapter.is_with_a_person(delivery.address):
            pause = PauseConversationRequest(workspace=connection.workspace, conversation_id=delivery.conversation_id)
            await self._peers.router.PauseConversation(pause)
        # What the contact has just written may be an opt-out, of which the router has not heard yet.
        if await inbox.has_any_from(self._database, connection.workspace, connection.id, delivery.address):
            raise Postponed(2)


def _parts_of_template(adapter: Adapter, delivery: Delivery) -> list[Part]:
    reply = delivery.reply
    if adapter.takes_templates(delivery) and not goes_as_text(delivery):
        return [Part(reply.text, template=reply.template)]
    if not reply.template.text:
        raise CallError(f"the template {reply.template.name!r} has no `text`, and only that can be sent here")
    return adapter.parts_of_reply(reply)


async def _rate_limit_of(connection: LiveConnection) -> RateLimit:
    return await connection.adapter.rate_limit()


@asynccontextmanager
async def content_of(peers: Peers, workspace: str, part: Part) -> AsyncIterator[IO[bytes]]:
    """The part's file, which is empty if it has none."""
    with SpooledTemporaryFile(PIECE_BYTES) as content:
        if part.file:
            request = GetMediaRequest(workspace=workspace, media_id=part.file.media_id)
            try:
                async for piece in peers.router.GetMediaStream(request, timeout=FILE_SECONDS):
                    content.write(piece.content)
            except (NotFound, FailedPrecondition) as error:
                raise CallError(error.message) from None
            content.seek(0)
        yield content
