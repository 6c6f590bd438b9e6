"""Step 1. Stores messages, each once. Nothing here waits for a model."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from repasse.internal.v1.crm_pb2 import ContactRecord
from repasse.v1.config_pb2 import Version
from repasse.v1.crm_pb2 import GetContactRequest
from repasse.v1.router_pb2 import (
    RecordMessageRequest,
    SendMessageRequest,
)
from repasse.v1.workspace_pb2 import Agent, WhatsAppTemplate

from ...runtime.auth import Caller
from ...runtime.database import Database, Duplicate
from ...runtime.errors import AlreadyExists, FailedPrecondition, NotFound, RepasseError, Unavailable
from ...runtime.fair_limiter import FairLimiter
from ...runtime.ids import new_id
from ...runtime.rpc.peers import Peers
from ...team import agents
from ...team.message_templates import TemplateUnusable, filled_in
from ...team.names import id_of
from ...team.opt_out import is_stop_word
from .. import validation
from ..conversations import changes, messages
from ..conversations import storage as conversations
from ..conversations.changes import Change
from ..conversations.messages import Pending
from ..conversations.resolver import ConversationResolver, Envelope
from ..conversations.state import State
from ..media.files import Files
from ..privacy import erasure
from ..queue import assignment, pausing
from ..queue import rules as queue
from ..teams import current_team, template_named
from .backlog import Backlog
from .claim import start_turn
from .new_messages import Request, StoredMessage, fingerprint_of, received, recorded
from .returning import renew_deal
from .scheduler import Scheduler
from .worker import TurnWorker

Store = Callable[[State, ContactRecord | None], Awaitable[StoredMessage | None]]
"""Stores a request in a conversation, or gives None if that one has since been merged or erased."""


class Intake:
    def __init__(
        self,
        database: Database,
        peers: Peers,
        resolver: ConversationResolver,
        backlog: Backlog,
        scheduler: Scheduler,
        worker: TurnWorker,
        files: Files,
    ) -> None:
        self._database, self._peers, self._versions = database, peers, peers.versions
        self._backlog, self._scheduler, self._worker = backlog, scheduler, worker
        self._resolver, self._files = resolver, files
        self._limiter = FairLimiter("messages", slots=256, each=8, max_waiting=10_000)

    async def accept(self, request: SendMessageRequest, *, to_outbox: bool) -> StoredMessage:
        """Stores a contact's message, or a one-off job."""
        validation.check_message(request)
        return await self._once(request, partial(self._accept, request, to_outbox))

    async def record(self, request: RecordMessageRequest, caller: Caller) -> StoredMessage:
        """Stores a message on the business's side."""
        validation.check_record(request)
        return await self._once(request, partial(self._record, request, caller))

    async def _once(self, request: Request, store: Callable[[], Awaitable[StoredMessage]]) -> StoredMessage:
        """A repeat gets the first request's result, even where a new request would now be refused."""
        request.request_id = request.request_id or new_id("req")
        async with self._limiter.slot(request.workspace):
            try:
                return await store()
            except Unavailable:
                raise
            except (RepasseError, Duplicate):
                if earlier := await self._earlier(request):
                    return earlier
                raise

    async def _earlier(self, request: Request) -> StoredMessage | None:
        earlier = await messages.request(self._database, request.workspace, request.request_id)
        if earlier is None:
            return None
        same = earlier.fingerprint == fingerprint_of(request)
        if same and request.agent_id not in ("", earlier.agent_id):
            agents = (await self._versions.current(request.workspace)).names.agents
            same = id_of(agents, request.agent_id) == earlier.agent_id
        if earlier.message is not None and not same:
            raise AlreadyExists(
                "request_id: was already used with another agent, address or text; give each message its own",
                reason="REQUEST_ID_REUSED",
            )
        return StoredMessage(earlier.conversation_id, earlier.sequence, earlier.message)

    async def _accept(self, request: SendMessageRequest, to_outbox: bool) -> StoredMessage:
        await self._files.attach(request.workspace, request.attachments)
        version, root = await current_team(self._versions, request.workspace, request.agent_id, request.connection)
        if not request.variables.keys() <= root.variables.keys():
            version, root = await current_team(
                self._versions, request.workspace, request.agent_id, request.connection, fresh=True
            )
        await validation.check_message_for(root, request)
        envelope = Envelope.of(request.workspace, version, root, request)
        # The CRM hears of a stop word before the message is stored, so it counts whatever becomes of the turn.
        said = request.text, *(attachment.text for attachment in request.attachments)
        opt_out = is_stop_word(" ".join(said), version.file)
        envelope = envelope._replace(source=request.source.SerializeToString(), opt_out=opt_out)
        async with self._backlog.room(request.workspace):
            if request.HasField("contact"):
                return await self._in_conversation(
                    request, envelope, partial(self._store, request, version, root, to_outbox, opt_out)
                )
            async with self._database.transaction() as transaction:
                job = await conversations.create(
                    transaction, request.workspace, envelope.agent_id, envelope.channel, None
                )
                (state,) = await conversations.family(transaction, request.workspace, job or "")
                stored = received(request, version, root, False, change := Change(state))
                await change.write(transaction)
                return stored

    async def _store(
        self,
        request: SendMessageRequest,
        version: Version,
        root: Agent,
        to_outbox: bool,
        opt_out: bool,
        read: State,
        record: ContactRecord | None,
    ) -> StoredMessage | None:
        """If the conversation is idle and a slot is free, the write that stores the message claims its turn too."""
        try:
            record = record if opt_out else await renew_deal(self._database, self._peers, version, root, read, record)
        except NotFound as error:
            if error.reason != "CONTACT_NOT_FOUND":
                raise
            await erasure.clear(self._database, read.workspace, [read.contact_id or ""])
            return None

        def receive(change: Change, *, has_slot: bool = False) -> StoredMessage | None:
            state = change.state
            if state.continued_in:
                return None
            queue.end_old_pause(state, version)
            may_start = has_slot and state.is_idle
            # A turn that came and went since the conversation was read may have changed the record.
            known = record if state.fence == read.fence else None
            stored = received(request, version, root, to_outbox, change)
            if not (may_start and stored.message):
                return stored
            pending = [Pending(stored.message, stored.sequence, state.address, to_outbox)]
            return replace(stored, claim=start_turn(change, version, pending, self._worker.lease, known))

        result: asyncio.Future[StoredMessage | None] = asyncio.Future()

        async def store_and_answer() -> float | None:
            # It runs apart from the call, so that a caller who hangs up cannot leave a claim with nobody on it.
            try:
                stored = await changes.make(self._database, read, partial(receive, has_slot=True))
            except BaseException as error:
                if not result.done():
                    result.set_exception(
                        error if isinstance(error, Exception) else Unavailable("the router is stopping")
                    )
                return None
            if not result.done():
                result.set_result(stored)
            return await self._worker.run(stored.claim) if stored and stored.claim else None

        if (
            read.is_idle
            and not agents.debounce(root, from_connection=bool(request.connection))
            and self._scheduler.start_now(read.workspace, read.id, store_and_answer)
        ):
            return await result
        return await changes.make(self._database, read, receive)

    async def _record(self, request: RecordMessageRequest, caller: Caller) -> StoredMessage:
        await self._files.attach(request.workspace, request.attachments)

        delivers = request.deliver = request.deliver or bool(request.template)

        async def store(conversation_id: str) -> StoredMessage:
            template = await self._filled_template(request, conversation_id) if request.template else None
            async with assignment.acting(self._database, request, caller, conversation_id) as (transaction, family):
                if request.pause:
                    await pausing.take_over(transaction, family, caller, request.author)
                stored = await recorded(request, caller, family[0], template)
            return replace(stored, changed=tuple(change.state for change in family))

        async def store_unless_erased(read: State, record: object) -> StoredMessage | None:
            try:
                return await store(read.id)
            except NotFound as error:
                if error.reason != "CONVERSATION_NOT_FOUND":
                    raise
                return None

        if not request.HasField("contact"):
            return await store(await self._resolver.named_by(request, delivers=delivers))
        version, root = await current_team(self._versions, request.workspace, request.agent_id, request.connection)
        envelope = Envelope.of(request.workspace, version, root, request)._replace(delivers=delivers)
        if request.automatic:
            envelope = envelope._replace(funnel="")
        return await self._in_conversation(request, envelope, store_unless_erased)

    async def _filled_template(self, request: RecordMessageRequest, conversation_id: str) -> WhatsAppTemplate:
        state = (await conversations.named(self._database, request.workspace, conversation_id))[0]
        version = await self._versions.current(request.workspace, fresh=True)
        template = template_named(version, state.agent_id, state.connection, request.template)
        asked = GetContactRequest(workspace=request.workspace, contact_id=state.contact_id or "")
        if (contact := (await self._peers.crm.GetContact(asked)).contact).opted_out:
            raise FailedPrecondition("the contact has opted out of templates", reason="OPTED_OUT")
        try:
            return filled_in(template, contact.name, contact.fields)
        except TemplateUnusable as why:
            raise FailedPrecondition(str(why), reason="TEMPLATE_UNUSABLE") from None

    async def _in_conversation(self, request: Request, envelope: Envelope, store: Store) -> StoredMessage:
        while True:
            # A redelivery must not bring an erased contact back.
            if not self._resolver.knows(envelope) and (earlier := await self._earlier(request)):
                return earlier
            state, record = await self._resolver.find(envelope, from_contact=isinstance(request, SendMessageRequest))
            if state and not state.continued_in and (stored := await store(state, record)):
                return stored
            self._resolver.forget(envelope)
