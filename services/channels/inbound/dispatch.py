"""Tells the router and the CRM what a webhook said. Each step is safe to repeat."""

import time
from contextlib import suppress
from functools import partial

from repasse.internal.v1.channels_pb2 import HOLDER_PERSON, HOLDER_TEAM, Arrival, Writing
from repasse.v1 import router_pb2 as pb

from ...runtime.database import Database
from ...runtime.errors import AlreadyExists, NotFound
from ...runtime.rpc.peers import Peers
from .. import metrics
from ..adapters.errors import NotNow, Refused, Unanswered
from ..adapters.loose_json import joined
from ..connections import contacts
from ..connections.health import Health
from ..connections.presence import Courtesies
from ..connections.registry import Line
from ..outbound import sends
from ..outbound.parts import number_in
from . import downloads
from . import storage as inbox
from .storage import Claimed

# The sender's later messages wait meanwhile.
_FILE_TRIES = 3
_STORE_SECONDS = 300
# A send whose answer was lost went out within this long, if at all. The same words later are a person's.
_ECHO_SECONDS = 300
_QUOTABLE_MESSAGES = 500
_QUOTE_CHARS = 4_096


class TooSoon(Exception):
    """The news may be about a send whose answer is not recorded yet."""


class Handing:
    def __init__(self, database: Database, peers: Peers, health: Health, courtesies: Courtesies) -> None:
        self._database, self._peers, self._router = database, peers, peers.router
        self._health, self._courtesies = health, courtesies

    async def hand(self, line: Line, claimed: Claimed) -> None:
        arrival = claimed.arrival
        if arrival.opts_out and arrival.contact.address:
            await contacts.opt_out(self._peers, line.workspace, arrival.contact.address)
        # The router has this very message, from a try that read its number against other choices.
        with suppress(AlreadyExists):
            if arrival.HasField("from_contact"):
                await self._from_contact(line, claimed)
            elif arrival.HasField("from_business"):
                await self._from_business(line, claimed)
            elif arrival.HasField("receipt"):
                await self._receipt(line, claimed)
            elif arrival.holder:
                await self._follow_holder(line, arrival)

    async def _from_contact(self, line: Line, claimed: Claimed) -> None:
        arrival, writing = claimed.arrival, claimed.arrival.from_contact
        attachments = await self._attachments(line, claimed, writing)
        if arrival.holder == HOLDER_PERSON:
            await self._follow_holder(line, arrival)
        text, quoted_text = await self._in_context(line, arrival)
        request = pb.EnqueueMessageRequest(text=text, quoted_text=quoted_text, attachments=attachments)
        request.sent_at.seconds = arrival.time
        if writing.source.ByteSize():
            request.source.CopyFrom(writing.source)
        _address(request, line, arrival, arrival.id)
        accepted = await self._router.EnqueueMessage(request)
        self._courtesies.offer(partial(self._mark, line, arrival, accepted.conversation_id))

    async def _from_business(self, line: Line, claimed: Claimed) -> None:
        arrival, writing = claimed.arrival, claimed.arrival.from_business
        words = writing.text or "".join(enclosure.attachment.text for enclosure in writing.enclosures)
        if await self._own_send(line, claimed, line.key(words.strip())):
            return
        # Fetching first would leave the AI talking over the person.
        if any(enclosure.locator for enclosure in writing.enclosures):
            await self._pause(line, await contacts.conversation_of(self._peers, line, arrival))
        attachments = await self._attachments(line, claimed, writing)
        request = pb.RecordMessageRequest(text=writing.text, attachments=attachments, author=writing.author, pause=True)
        _address(request, line, arrival, arrival.id)
        recorded = await self._router.RecordMessage(request)
        self._courtesies.offer(partial(self._mark, line, arrival, recorded.conversation_id))

    async def _receipt(self, line: Line, claimed: Claimed) -> None:
        report, sent = claimed.arrival.receipt, await self._own_send(line, claimed, None)
        failed = report.state == pb.DELIVERY_STATE_FAILED
        # A report takes the delivery out of the outbox, which its first parts' progress must not do.
        if sent and (failed or sent.is_last):
            report.id, report.detail = sent.delivery_id, line.fit_to_show(report.detail)
            await self._router.ReportDeliveries(pb.ReportDeliveriesRequest(workspace=line.workspace, reports=[report]))
            if failed:
                metrics.SENDS.labels(line.service, "failed").inc()
                self._health.fault(line, "a message was taken and then not delivered", report.detail)

    async def _own_send(self, line: Line, claimed: Claimed, digest: str | None) -> sends.Sent | None:
        """The send that this news is about. An echo also has a digest, which finds a send whose answer was lost."""
        key = line.key(claimed.arrival.id)
        # In this order, a send that is recorded between the two reads is seen by the second.
        unrecorded = await sends.unrecorded(self._database, line.workspace, line.name)
        if sent := await sends.find(self._database, key):
            return sent
        possible = [send for send in unrecorded if send.age >= claimed.age and digest in (None, send.digest)]
        if any(send.in_flight for send in possible):
            raise TooSoon
        written_ago = time.time() - claimed.arrival.time
        if digest and (lost := [send for send in possible if send.age - written_ago < _ECHO_SECONDS]):
            await sends.record(self._database, lost[0].id, key)
            return await sends.find(self._database, key)
        return None

    async def _follow_holder(self, line: Line, arrival: Arrival) -> None:
        conversation = await contacts.conversation_of(self._peers, line, arrival)
        if arrival.holder != HOLDER_PERSON:
            if conversation and conversation.paused:
                resume = pb.ResumeConversationRequest(workspace=line.workspace, conversation_id=conversation.id)
                resume.answer_waiting = arrival.holder == HOLDER_TEAM
                await self._router.ResumeConversation(resume)
        elif conversation is None and arrival.HasField("from_contact"):
            # Only a message can start a conversation that is paused from its first instant.
            event = pb.Attachment(kind="event", text="A person has taken this conversation.")
            request = pb.RecordMessageRequest(attachments=[event], author=line.name, pause=True)
            _address(request, line, arrival, f"{arrival.id}/taken")
            await self._router.RecordMessage(request)
        else:
            await self._pause(line, conversation)

    async def _pause(self, line: Line, conversation: pb.Conversation | None) -> None:
        """One that an agent handed over keeps its reason, and its farewell."""
        if conversation and not conversation.paused:
            request = pb.PauseConversationRequest(workspace=line.workspace, conversation_id=conversation.id)
            await self._router.PauseConversation(request)

    async def _attachments(self, line: Line, claimed: Claimed, writing: Writing) -> list[pb.Attachment]:
        for enclosure in writing.enclosures:
            if not enclosure.locator:
                continue
            attachment = enclosure.attachment
            try:
                if claimed.tries > _FILE_TRIES:
                    raise Refused("earlier tries were cut short")
                attachment.media_id = await downloads.bring_in(
                    self._peers, line, enclosure, may_wait=claimed.age < _STORE_SECONDS
                )
            except Refused as error:
                if isinstance(error, NotNow | Unanswered) and claimed.tries < _FILE_TRIES:
                    raise NotNow(f"its file was not fetched: {error}") from None
                attachment.text = joined(attachment.text, "(the file could not be fetched)", by=" ")
                self._health.fault(line, "a message came in without its file", error)
            metrics.FILES.labels(line.service, "stored" if attachment.media_id else "lost").inc()
            enclosure.locator = ""
            await inbox.save(self._database, claimed)
        return [enclosure.attachment for enclosure in writing.enclosures]

    async def _in_context(self, line: Line, arrival: Arrival) -> tuple[str, str]:
        """The text, with the choice that a bare number stands for, and the text that it quotes."""
        writing, quoted = arrival.from_contact, None
        number = number_in(writing.text)
        if writing.quoted_id and (number or not writing.quoted_text):
            quoted = await self._quoted(line, arrival)
        offer = quoted
        if number and not writing.quoted_id:
            recent = await contacts.last_messages(self._peers, line, arrival, 10)
            offer = next(filter(_went_to_the_contact, recent), None)
        text = writing.text
        if offer and 0 < number <= len(offer.choices) and not line.adapter.shows_choices(offer.text, offer.choices):
            text = f"{number}. {offer.choices[number - 1]}"
        return text, writing.quoted_text or (_spelt_out(quoted) if quoted else "")

    async def _quoted(self, line: Line, arrival: Arrival) -> pb.Message | None:
        key = line.key(arrival.from_contact.quoted_id)
        sent = await sends.find(self._database, key)
        # The later pieces of a long message have its id, a dot and a number.
        ids = (sent.delivery_id, sent.delivery_id.partition(".")[0]) if sent else ()
        recent = await contacts.last_messages(self._peers, line, arrival, _QUOTABLE_MESSAGES)
        return next((message for message in recent if message.id in ids or message.request_id == key), None)

    async def _mark(self, line: Line, arrival: Arrival, conversation_id: str) -> None:
        line.check()
        with suppress(NotFound):
            request = pb.GetConversationRequest(workspace=line.workspace, conversation_id=conversation_id)
            await line.adapter.mark(arrival, (await self._router.GetConversation(request)).conversation)


def _address(
    request: pb.EnqueueMessageRequest | pb.RecordMessageRequest, line: Line, arrival: Arrival, name: str
) -> None:
    request.workspace, request.connection, request.agent_id = line.workspace, line.name, line.adapter.connection.agent
    request.channel, request.request_id = arrival.channel, line.key(name)
    request.contact.CopyFrom(arrival.contact)


def _went_to_the_contact(message: pb.Message) -> bool:
    is_lost = message.withdrawn or message.delivery_state == pb.DELIVERY_STATE_FAILED
    return message.author != pb.AUTHOR_CONTACT and not is_lost


def _spelt_out(message: pb.Message) -> str:
    downloads = (joined(f"[{file.kind}]", file.file_name, file.text, by=" ") for file in message.attachments)
    return joined(message.text, *downloads, by="\n")[:_QUOTE_CHARS]
