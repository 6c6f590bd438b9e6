"""Stores messages, each once. Nothing here waits for a model."""

import hashlib
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from repasse.v1.router_pb2 import (
    AUTHOR_CONTACT,
    AUTHOR_OPERATOR,
    Delivery,
    Message,
    RecordMessageRequest,
    SendMessageRequest,
)
from repasse.v1.turn_pb2 import Reply
from repasse.v1.workspace_pb2 import Agent

from ...runtime.database import Database, Queries
from ...runtime.errors import AlreadyExists, RepasseError, Unavailable
from ...runtime.ids import new_id
from ...runtime.rpc.peers import Peers
from ...runtime.times import SECOND
from ...team import agents
from ..replica import directory
from ..replica.backlog import Backlog
from ..replica.directory import Directory, Envelope
from ..replica.teams import current_team
from ..rules import requests
from ..rules.channels import channel_named
from ..rules.facts import readable
from ..rules.splitting import split
from ..rules.state import State
from ..storage import conversations, deliveries, messages, pausing

Request = SendMessageRequest | RecordMessageRequest


@dataclass(frozen=True)
class Stored:
    conversation_id: str
    sequence: int
    message: Message | None
    """None if the request is a repeat whose contact was erased."""
    changed: tuple[State, ...] = ()
    """The conversations as this request left them. Empty if it is a repeat."""


Store = Callable[[Queries, State], Awaitable[Stored]]


class _RequestIdTaken(AlreadyExists):
    """Rolls back the transaction that found it out."""


class Intake:
    def __init__(self, database: Database, peers: Peers, most_unanswered: int) -> None:
        self._database, self._versions = database, peers.versions
        self._directory = Directory(database, peers)
        self._backlog = Backlog(database, most_unanswered)

    async def accept(self, request: SendMessageRequest, *, to_outbox: bool) -> Stored:
        """Stores a contact's message, or a one-off job."""
        requests.check_message(request)
        return await self._once(request, partial(self._accept, request, to_outbox))

    async def record(self, request: RecordMessageRequest) -> Stored:
        """Stores a message on the business's side."""
        requests.check_record(request)
        return await self._once(request, partial(self._record, request))

    async def _once(self, request: Request, store: Callable[[], Awaitable[Stored]]) -> Stored:
        """A repeat gets the first request's result, even where a new request would now be refused."""
        request.request_id = request.request_id or new_id("req")
        try:
            return await store()
        except Unavailable:
            raise
        except RepasseError:
            if earlier := await self._earlier(request):
                return earlier
            raise

    async def _earlier(self, request: Request) -> Stored | None:
        earlier = await messages.request(self._database, request.workspace, request.request_id)
        if earlier is None:
            return None
        same = earlier.fingerprint == _fingerprint(request) and request.agent_id in ("", earlier.agent_id)
        if earlier.message is not None and not same:
            raise AlreadyExists(
                "request_id: was already used with another agent, address or text; give each message its own",
                reason="REQUEST_ID_REUSED",
            )
        return Stored(earlier.conversation_id, earlier.sequence, earlier.message)

    async def _accept(self, request: SendMessageRequest, to_outbox: bool) -> Stored:
        version, root = await current_team(self._versions, request.workspace, request.agent_id)
        if not request.variables.keys() <= root.variables.keys():
            version, root = await current_team(self._versions, request.workspace, request.agent_id, fresh=True)
        requests.check_message_for(root, request)
        envelope = Envelope.of(request.workspace, version, root, request.channel, request.contact)
        async with self._backlog.room(request.workspace):
            if request.HasField("contact"):
                return await self._in_conversation(request, envelope, partial(_receive, request, root, to_outbox))
            async with self._database.transaction() as transaction:
                job = await directory.start(transaction, request.workspace, root.id, envelope.channel, None)
                (state,) = await conversations.family(transaction, request.workspace, job)
                return await _receive(request, root, False, transaction, state)

    async def _record(self, request: RecordMessageRequest) -> Stored:
        if request.HasField("contact"):
            version, root = await current_team(self._versions, request.workspace, request.agent_id)
            envelope = Envelope.of(request.workspace, version, root, request.channel, request.contact)
            return await self._in_conversation(request, envelope, partial(_record, request))
        async with self._database.transaction() as transaction:
            family = await conversations.named(transaction, request.workspace, request.conversation_id, lock=True)
            return await _record(request, transaction, family[0])

    async def _in_conversation(self, request: Request, envelope: Envelope, store: Store) -> Stored:
        while True:
            # A redelivery must not bring an erased contact back.
            if not self._directory.knows(envelope) and (earlier := await self._earlier(request)):
                return earlier
            conversation_id = await self._directory.find(envelope)
            async with self._database.transaction() as transaction:
                state = await conversations.lock(transaction, conversation_id)
                if state is not None and state.continued_in is None:
                    return await store(transaction, state)
            self._directory.forget(envelope)


async def _receive(
    request: SendMessageRequest, root: Agent, to_outbox: bool, transaction: Queries, state: State
) -> Stored:
    message = Message(
        id=new_id("msg"),
        author=AUTHOR_CONTACT,
        text=request.text,
        attachments=request.attachments,
        request_id=request.request_id,
        sent_at=request.sent_at if request.HasField("sent_at") else None,
    )
    sequence = state.receive(
        readable(message),
        request.contact.address,
        request.sent_at.ToMicroseconds() or None,
        debounce=root.debounce.ToMicroseconds() if state.contact_id else 0,
        longest_wait=int(agents.max_debounce(root) * SECOND),
    )
    await _add(transaction, state, message, request, to_outbox=to_outbox)
    if request.variables:
        state.variables = json.dumps({**json.loads(state.variables or "{}"), **request.variables})
        await conversations.save_memory(transaction, state)
    if state.paused:
        await pausing.end_pending(transaction, state)
    await conversations.save(transaction, state)
    return Stored(state.id, sequence, message, (state,))


async def _record(request: RecordMessageRequest, transaction: Queries, state: State) -> Stored:
    family = [state]
    if request.pause:
        family = await pausing.pause_family(transaction, state.workspace, state.id)
        state = family[0]
    state.address = request.contact.address or state.address
    sequence = state.record(request.text)
    message = Message(
        id=new_id("msg"), author=AUTHOR_OPERATOR, text=request.text, agent=request.author, request_id=request.request_id
    )
    await _add(transaction, state, message, request)
    for number, part in enumerate(
        split(request.text, channel_named(state.channel).most_chars) if request.deliver else ()
    ):
        reply = Reply(id=f"{message.id}.{number}" if number else message.id, text=part, agent=request.author)
        await deliveries.add(transaction, state, Delivery(id=reply.id, reply=reply))
    await conversations.save(transaction, state)
    return Stored(state.id, sequence, message, tuple(family))


async def _add(
    transaction: Queries, state: State, message: Message, request: Request, *, to_outbox: bool = False
) -> None:
    if not await messages.add(transaction, state, message, to_outbox=to_outbox, fingerprint=_fingerprint(request)):
        raise _RequestIdTaken("request_id: was already used")


def _fingerprint(request: Request) -> bytes:
    """Stored, so it must never change for a request."""
    side = request.conversation_id or "operator" if isinstance(request, RecordMessageRequest) else "contact"
    return hashlib.sha256("\0".join((side, request.contact.address, request.text)).encode()).digest()
