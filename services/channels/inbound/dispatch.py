"""Tells the router and the CRM what a webhook said. Each step is safe to repeat."""

import time
from contextlib import suppress
from functools import partial

from repasse.internal.v1.channels_pb2 import HOLDER_PERSON, HOLDER_TEAM, Arrival, MessageContent
from repasse.internal.v1.crm_pb2 import ReleaseAddressRequest
from repasse.internal.v1.router_service_pb2 import EditMessageRequest
from repasse.v1 import router_pb2 as pb

from ...runtime.database import Database
from ...runtime.errors import AlreadyExists, NotFound
from ...runtime.jobs import Job
from ...runtime.rpc.peers import Peers
from ...team.names import BY_ID
from .. import metrics
from ..adapters.errors import CallError, OutcomeUnknown, Retryable
from ..adapters.loose_json import joined
from ..adapters.phones import LID
from ..connections import contacts
from ..connections.health import ConnectionHealth
from ..connections.presence import Presence
from ..connections.registry import LiveConnection
from ..outbound import sends
from ..outbound.parts import number_in
from . import downloads
from .arrivals import EDIT, content_in, described
from .storage import JOBS

# The sender's later messages wait meanwhile.
_FILE_TRIES = 3
_STORE_SECONDS = 300
# A send whose answer was lost went out within this long, if at all. The same words later are a person's.
_ECHO_SECONDS = 300
_QUOTABLE_MESSAGES = 500
_QUOTE_CHARS = 4_096


class TooSoon(Exception):
    """The event may be about a send whose answer is not recorded yet."""


class Dispatcher:
    def __init__(self, database: Database, peers: Peers, health: ConnectionHealth, presence: Presence) -> None:
        self._database, self._peers, self._router = database, peers, peers.router
        self._health, self._presence = health, presence

    async def dispatch(self, connection: LiveConnection, arrival: Arrival, job: Job) -> None:
        if content_in(arrival) and (number := await connection.adapter.number_behind(arrival.contact.address)):
            arrival.contact.aliases.append(arrival.contact.address)
            arrival.contact.address = number
        if arrival.opts_out and arrival.contact.address:
            await contacts.opt_out(self._peers, connection.workspace, arrival.contact.address)
        # The router has this very message, from a try that read its number against other choices.
        with suppress(AlreadyExists):
            if arrival.HasField("from_contact"):
                await self._from_contact(connection, arrival, job, connection.key(arrival.id))
            elif arrival.HasField("from_business"):
                await self._from_business(connection, arrival, job)
            elif arrival.HasField("receipt"):
                await self._receipt(connection, arrival, job)
            elif arrival.HasField("edit"):
                await self._edit(connection, arrival, job)
            elif arrival.moved_from:
                await self._moved(connection, arrival)
            elif arrival.holder:
                await self._follow_holder(connection, arrival)

    async def _from_contact(self, connection: LiveConnection, arrival: Arrival, job: Job, request_id: str) -> None:
        content = arrival.from_contact
        attachments = await self._attachments(connection, arrival, job, content)
        if arrival.holder == HOLDER_PERSON:
            await self._follow_holder(connection, arrival)
        text, quoted_text = await self._in_context(connection, arrival)
        request = pb.EnqueueMessageRequest(text=text, quoted_text=quoted_text, attachments=attachments)
        request.sent_at.seconds = arrival.time
        if content.source.ByteSize():
            request.source.CopyFrom(content.source)
        _address(request, connection, arrival, request_id)
        accepted = await self._router.EnqueueMessage(request)
        self._presence.offer(partial(self._mark, connection, arrival, accepted.conversation_id))

    async def _from_business(self, connection: LiveConnection, arrival: Arrival, job: Job) -> None:
        content = arrival.from_business
        words = content.text or "".join(file.attachment.text for file in content.files)
        if await self._own_send(connection, arrival, job, connection.key(words.strip())):
            return
        # Fetching first would leave the AI talking over the person.
        if not content.automatic and any(file.locator for file in content.files):
            await self._pause(connection, await contacts.conversation_of(self._peers, connection, arrival))
        attachments = await self._attachments(connection, arrival, job, content)
        request = pb.RecordMessageRequest(text=content.text, attachments=attachments, author=content.author)
        request.pause, request.automatic = not content.automatic, content.automatic
        _address(request, connection, arrival, connection.key(arrival.id))
        recorded = await self._router.RecordMessage(request)
        if request.pause:
            self._presence.offer(partial(self._mark, connection, arrival, recorded.conversation_id))

    async def _edit(self, connection: LiveConnection, arrival: Arrival, job: Job) -> None:
        """The team may have acted on the old words, so new ones that say something else come as a message too."""
        edit = arrival.edit
        request = EditMessageRequest(workspace=connection.workspace, text=edit.text, deleted=edit.deleted)
        request.request_id, request.again = connection.key(edit.message_id), edit.tried
        # The job's attempts would not tell, since a try that finds the router away is not counted.
        edit.tried = True
        await JOBS.save(self._database, job, arrival.SerializeToString())
        edited = await self._peers.router_internal.EditMessage(request)
        if edited.corrected_by and not edit.by_contact:
            # Evolution may name the chat as the contact's phone does, by the business's number.
            arrival.contact.CopyFrom(pb.Sender(address=edited.corrected_by))
        if edited.corrected_by or (edit.by_contact and not (edit.deleted or edited.found)):
            arrival.from_contact.files.append(described(EDIT, request.text))
            request_id = edited.correction_id or connection.key(f"{edit.message_id}/{edit.text}")
            await self._from_contact(connection, arrival, job, request_id)

    async def _moved(self, connection: LiveConnection, arrival: Arrival) -> None:
        """Someone who is unknown stays so: they may have been erased."""
        before = Arrival(contact=pb.Sender(address=arrival.moved_from), channel=arrival.channel)
        if await contacts.conversation_of(self._peers, connection, before):
            event = pb.Attachment(kind="event", text="The contact has a new WhatsApp number.")
            request = pb.RecordMessageRequest(attachments=[event], author="WhatsApp", automatic=True)
            _address(request, connection, arrival, connection.key(arrival.id))
            request.contact.aliases.append(arrival.moved_from)
            await self._router.RecordMessage(request)
            # The old number will be given to someone else.
            await self._peers.crm_internal.ReleaseAddress(
                ReleaseAddressRequest(workspace=connection.workspace, address=arrival.moved_from)
            )

    async def _receipt(self, connection: LiveConnection, arrival: Arrival, job: Job) -> None:
        report, sent = arrival.receipt, await self._own_send(connection, arrival, job, None)
        failed = report.state == pb.DELIVERY_STATE_FAILED
        if sent and arrival.contact.address.endswith(LID):
            await contacts.add_lid(self._peers, connection.workspace, sent.delivery_id, arrival.contact.address)
        # A report takes the delivery out of the outbox, which its first parts' progress must not do.
        if sent and (failed or sent.is_last):
            report.id, report.detail = sent.delivery_id, connection.redacted(report.detail)
            await self._router.ReportDeliveries(
                pb.ReportDeliveriesRequest(workspace=connection.workspace, reports=[report])
            )
            if failed:
                metrics.SENDS.labels(connection.service, "failed").inc()
                self._health.fault(connection, "a message was taken and then not delivered", report.detail)

    async def _own_send(
        self, connection: LiveConnection, arrival: Arrival, job: Job, digest: str | None
    ) -> sends.Sent | None:
        """The send that this event is about. An echo also has a digest, which finds a send whose answer was lost."""
        key = connection.key(arrival.id)
        # In this order, a send that is recorded between the two reads is seen by the second.
        unrecorded = await sends.unrecorded(self._database, connection.workspace, connection.id)
        if sent := await sends.find(self._database, key):
            return sent
        possible = [send for send in unrecorded if send.age >= job.age and digest in (None, send.digest)]
        if any(send.in_flight for send in possible):
            raise TooSoon
        written_ago = time.time() - arrival.time
        if digest and (lost := [send for send in possible if send.age - written_ago < _ECHO_SECONDS]):
            await sends.record(self._database, lost[0].id, key)
            return await sends.find(self._database, key)
        return None

    async def _follow_holder(self, connection: LiveConnection, arrival: Arrival) -> None:
        conversation = await contacts.conversation_of(self._peers, connection, arrival)
        if arrival.holder != HOLDER_PERSON:
            if conversation and conversation.paused:
                await self._resume(connection, arrival, conversation)
        elif conversation is None and arrival.HasField("from_contact"):
            # Only a message can start a conversation that is paused from its first instant.
            event = pb.Attachment(kind="event", text="A person has taken this conversation.")
            request = pb.RecordMessageRequest(attachments=[event], author=connection.name, pause=True)
            _address(request, connection, arrival, connection.key(f"{arrival.id}/taken"))
            await self._router.RecordMessage(request)
        else:
            await self._pause(connection, conversation)

    async def _resume(self, connection: LiveConnection, arrival: Arrival, conversation: pb.Conversation) -> None:
        """Closing an older conversation of the same inbox says nothing of the latest."""
        is_latest = not arrival.contact.thread or conversation.address == arrival.contact.address
        if is_latest or arrival.holder == HOLDER_TEAM:
            request = pb.ResumeConversationRequest(workspace=connection.workspace, conversation_id=conversation.id)
            request.answer_waiting = is_latest and arrival.holder == HOLDER_TEAM
            await self._router.ResumeConversation(request)

    async def _pause(self, connection: LiveConnection, conversation: pb.Conversation | None) -> None:
        """One that an agent handed over keeps its reason, and its farewell."""
        if conversation and not conversation.paused:
            request = pb.PauseConversationRequest(workspace=connection.workspace, conversation_id=conversation.id)
            await self._router.PauseConversation(request)

    async def _attachments(
        self, connection: LiveConnection, arrival: Arrival, job: Job, content: MessageContent
    ) -> list[pb.Attachment]:
        for file in content.files:
            if not file.locator:
                continue
            attachment = file.attachment
            try:
                if job.attempts > _FILE_TRIES:
                    raise CallError("earlier tries were cut short")
                attachment.media_id = await downloads.download(
                    self._peers, connection, file, may_wait=job.age < _STORE_SECONDS
                )
            except CallError as error:
                if isinstance(error, Retryable | OutcomeUnknown) and job.attempts < _FILE_TRIES:
                    raise Retryable(f"its file was not fetched: {error}") from None
                attachment.text = joined(attachment.text, "(the file could not be fetched)", by=" ")
                self._health.fault(connection, "a message came in without its file", error)
            metrics.FILES.labels(connection.service, "stored" if attachment.media_id else "lost").inc()
            file.locator = ""
            await JOBS.save(self._database, job, arrival.SerializeToString())
        return [file.attachment for file in content.files]

    async def _in_context(self, connection: LiveConnection, arrival: Arrival) -> tuple[str, str]:
        """The text, with the choice that a bare number stands for, and the text that it quotes."""
        content, quoted = arrival.from_contact, None
        number = number_in(content.text)
        if content.quoted_id and (number or not content.quoted_text):
            quoted = await self._quoted(connection, arrival)
        offer = quoted
        if number and not content.quoted_id:
            recent = await contacts.last_messages(self._peers, connection, arrival, 10)
            offer = next(filter(_went_to_the_contact, recent), None)
        text = content.text
        if (
            offer
            and 0 < number <= len(offer.choices)
            and not connection.adapter.shows_choices(offer.text, offer.choices)
        ):
            text = f"{number}. {offer.choices[number - 1]}"
        return text, content.quoted_text or (_spelt_out(quoted) if quoted else "")

    async def _quoted(self, connection: LiveConnection, arrival: Arrival) -> pb.Message | None:
        key = connection.key(arrival.from_contact.quoted_id)
        sent = await sends.find(self._database, key)
        # The later pieces of a long message have its id, a dot and a number.
        ids = (sent.delivery_id, sent.delivery_id.partition(".")[0]) if sent else ()
        recent = await contacts.last_messages(self._peers, connection, arrival, _QUOTABLE_MESSAGES)
        return next((message for message in recent if message.id in ids or message.request_id == key), None)

    async def _mark(self, connection: LiveConnection, arrival: Arrival, conversation_id: str) -> None:
        connection.check()
        with suppress(NotFound):
            request = pb.GetConversationRequest(workspace=connection.workspace, conversation_id=conversation_id)
            await connection.adapter.mark(arrival, (await self._router.GetConversation(request)).conversation)


def _address(
    request: pb.EnqueueMessageRequest | pb.RecordMessageRequest, connection: LiveConnection, arrival: Arrival, key: str
) -> None:
    request.workspace, request.connection = connection.workspace, BY_ID + connection.id
    request.channel, request.request_id = arrival.channel, key
    request.contact.CopyFrom(arrival.contact)


def _went_to_the_contact(message: pb.Message) -> bool:
    is_lost = message.withdrawn or message.delivery_state == pb.DELIVERY_STATE_FAILED
    return message.author != pb.AUTHOR_CONTACT and not (is_lost or message.automatic)


def _spelt_out(message: pb.Message) -> str:
    files = (joined(f"[{file.kind}]", file.file_name, file.text, by=" ") for file in message.attachments)
    return joined(message.text, *files, by="\n")[:_QUOTE_CHARS]
