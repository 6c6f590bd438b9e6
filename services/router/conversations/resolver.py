"""Finds the conversation that a sender's message belongs to, starting or joining conversations as need be."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from repasse.internal.v1.crm_pb2 import ContactRecord, ResolveContactRequest
from repasse.v1.config_pb2 import Version
from repasse.v1.crm_pb2 import MessageSource
from repasse.v1.router_pb2 import RecordMessageRequest, ScheduleFollowUpRequest, SendMessageRequest
from repasse.v1.workspace_pb2 import Agent

from ...runtime.cache import Cache
from ...runtime.database import Database
from ...runtime.errors import FailedPrecondition
from ...runtime.rpc.peers import Peers
from ...runtime.times import SECOND
from ...runtime.workspaces import is_sandbox
from ...team.message_templates import connections_of
from ...team.names import id_of, root_with_id
from ..deliveries import storage as deliveries
from ..replies.channel_formats import DEFAULT_CHANNEL, channel_name
from ..teams import current_team, has_connection
from . import storage as conversations
from .merging import merge
from .state import State

Request = SendMessageRequest | RecordMessageRequest | ScheduleFollowUpRequest


class Envelope(NamedTuple):
    """All that decides which conversation a message belongs to, and all that it tells the CRM."""

    workspace: str
    version: int
    agent_id: str
    """This and `connection` are ids that no renaming changes."""
    funnel: str
    channel: str
    address: str
    name: str
    aliases: tuple[str, ...]
    thread: str
    connection: str
    to_latest: bool
    """It names none of the workspace's connections, so any message on any replica can change where it belongs."""
    source: bytes = b""
    opt_out: bool = False
    own_backend: bool = False
    delivers: bool = False
    """The business is about to write, so a conversation in which the contact never has needs a way to them."""

    @classmethod
    def of(cls, workspace: str, version: Version, root: Agent, request: Request) -> "Envelope":
        is_live = not is_sandbox(workspace)
        sender, to_latest = request.contact, is_live and not request.connection and bool(version.file.connections)
        own_backend = not isinstance(request, SendMessageRequest) and request.own_backend
        agent_id, connection = (
            id_of(version.names.agents, root.id),
            id_of(version.names.connections, request.connection),
        )
        about = sender.address, sender.name, tuple(sender.aliases), sender.thread, connection, to_latest
        return cls(
            workspace,
            version.number,
            agent_id,
            root.funnel,
            channel_name(request.channel),
            *about,
            own_backend=own_backend,
        )

    @classmethod
    def with_alias(cls, state: State, version: Version, alias: str) -> "Envelope":
        about = state.address, "", (alias,), state.thread, state.connection, False
        return cls(state.workspace, version.number, state.agent_id, "", state.channel, *about)


@dataclass(slots=True)
class _Entry:
    conversation_id: str
    record: ContactRecord | None
    asked_at: float


class ConversationResolver:
    """An answer can go stale through a merge or an erasure. Whoever then reads the row sees that, and says `forget`."""

    def __init__(self, database: Database, peers: Peers) -> None:
        self._database, self._peers = database, peers
        self._ids = Cache(self._resolve, size=20_000, seconds=3_600)

    def knows(self, envelope: Envelope) -> bool:
        """If not, `find` may create the contact."""
        return envelope in self._ids

    async def find(
        self, envelope: Envelope, *, from_contact: bool = False
    ) -> tuple[State | None, ContactRecord | None]:
        """The conversation, and the contact's record if the CRM has just given it and no turn can have changed it."""
        # A stop word counts each time that it is sent, and a source seldom comes twice.
        if not (envelope.opt_out or envelope.source or envelope.to_latest):
            state, record = await self._read(await self._ids.get(envelope))
            if state is None or _fits(state, envelope):
                return state, record
            self.forget(envelope)
        return await self._read(await self._resolve(envelope, from_contact=from_contact))

    async def _read(self, entry: _Entry) -> tuple[State | None, ContactRecord | None]:
        record, entry.record = entry.record, None
        state = await conversations.get(self._database, entry.conversation_id)
        age = int((time.monotonic() - entry.asked_at) * SECOND)
        return state, record if state and age < SECOND and state.lease_until < state.now - age else None

    async def conversation_id(self, envelope: Envelope) -> str:
        while (state := (await self.find(envelope))[0]) is None or state.continued_in:
            self.forget(envelope)
        return state.id

    async def named_by(self, request: RecordMessageRequest | ScheduleFollowUpRequest, *, delivers: bool = False) -> str:
        """The id of the conversation that a request names, which is started if need be."""
        workspace, versions = request.workspace, self._peers.versions
        if request.HasField("contact"):
            version, root = await current_team(versions, workspace, request.agent_id, request.connection)
            return await self.conversation_id(
                Envelope.of(workspace, version, root, request)._replace(delivers=delivers)
            )
        if delivers and not request.own_backend and not is_sandbox(workspace):
            state = (await conversations.named(self._database, workspace, request.conversation_id))[0]
            is_reachable = state.connection or state.contact_sent_at
            if not is_reachable and (
                connection := await self._only_connection(workspace, state.agent_id, state.channel)
            ):
                await self._move(state, [state.contact_id or ""], connection, state.thread)
        return request.conversation_id

    def forget(self, envelope: Envelope) -> None:
        self._ids.forget(envelope)

    async def _resolve(self, envelope: Envelope, *, from_contact: bool = False) -> _Entry:
        workspace, asked_at = envelope.workspace, time.monotonic()
        request = ResolveContactRequest(
            workspace=workspace,
            address=envelope.address,
            aliases=envelope.aliases,
            name=envelope.name,
            funnel=envelope.funnel,
            version=envelope.version,
            source=MessageSource.FromString(envelope.source) if envelope.source else None,
            opt_out=envelope.opt_out,
        )
        record = (await self._peers.crm_internal.ResolveContact(request)).record
        id_ = await self.of_contact([record.contact_id, *record.merged_ids], envelope, from_contact=from_contact)
        return _Entry(id_, record, asked_at)

    async def of_contact(self, contact_ids: list[str], envelope: Envelope, *, from_contact: bool = False) -> str:
        """For a contact who is known already, by their id and then those that were merged into it."""
        workspace = envelope.workspace
        while True:
            if len(contact_ids) > 1:
                await merge(self._database, workspace, contact_ids)
            states = _alike(await conversations.of_contacts(self._database, workspace, contact_ids), envelope)
            if envelope.own_backend:
                states = [state for state in states if not state.connection]
            elif envelope.delivers and envelope.to_latest:
                if reachable := [state for state in states if state.connection or state.contact_sent_at]:
                    states = reachable
                else:
                    connection = await self._only_connection(workspace, envelope.agent_id, envelope.channel)
                    envelope = envelope._replace(connection=connection, delivers=False)
            if (state := await self._choose(states, envelope, from_contact)) is None:
                about = workspace, envelope.agent_id, envelope.channel, contact_ids[0]
                if created := await conversations.create(self._database, *about, envelope.connection, envelope.thread):
                    return created
                continue
            changes_hands = await self._changes_hands(state, envelope, from_contact)
            place = envelope.connection if changes_hands else state.connection, envelope.thread or state.thread
            if place == (state.connection, state.thread):
                return state.continued_in or state.id
            await self._move(state, contact_ids, *place)

    async def _only_connection(self, workspace: str, agent_id: str, channel: str) -> str:
        """The one through which the root starts a conversation on a channel. Empty if a backend must."""
        version = await self._peers.versions.current(workspace, fresh=True)
        own = connections_of(version.file, root_with_id(version, agent_id) or Agent())
        starting = [one.name for one in own if channel == DEFAULT_CHANNEL and not one.HasField("chatwoot")]
        if len(starting) == 1:
            return id_of(version.names.connections, starting[0])
        if starting or any(one.HasField("chatwoot") for one in own):
            why = f"name one of: {', '.join(starting)}" if starting else "Chatwoot cannot start a conversation"
            why = f"connection: the contact has no conversation yet; {why}. If your backend sends it, set own_backend"
            raise FailedPrecondition(why, reason="CONNECTION_REQUIRED")
        return ""

    async def _choose(self, states: list[State], envelope: Envelope, from_contact: bool) -> State | None:
        # Of those that were joined, the oldest counts.
        by_connection = {state.connection: state for state in reversed(states)}
        if envelope.connection:
            return by_connection.get(envelope.connection) or by_connection.get("")
        latest = max(by_connection.values(), key=lambda state: (state.last_message_at, state.id), default=None)
        if latest and await self._changes_hands(latest, envelope, from_contact):
            return by_connection.get("", latest)
        return latest

    async def _changes_hands(self, state: State, envelope: Envelope, from_contact: bool) -> bool:
        """A connection takes over from a backend, and a backend that hears the contact from a removed connection."""
        if envelope.connection or not (from_contact and state.connection):
            return bool(envelope.connection)
        return not await has_connection(self._peers.versions, state.workspace, state.connection)

    async def _move(self, found: State, contact_ids: list[str], connection: str, thread: str) -> None:
        """Moves a conversation, those merged into it, and their waiting deliveries, unless one is there already."""
        async with self._database.transaction() as transaction:
            locked = await conversations.of_contacts(transaction, found.workspace, contact_ids, lock=True)
            states = [state for state in locked if (state.agent_id, state.channel) == (found.agent_id, found.channel)]
            if any((state.connection, state.thread) == (connection, thread) for state in states):
                return
            for state in states:
                if (state.connection, state.thread) == (found.connection, found.thread):
                    await conversations.move(transaction, state, connection, thread)
                    await deliveries.set_connection(transaction, state, connection)


def _fits(state: State, envelope: Envelope) -> bool:
    """An address that the contact has left may be someone else's by now."""
    is_there = state.connection == envelope.connection and state.thread == envelope.thread
    return is_there and state.address in ("", envelope.address)


def _alike(states: list[State], envelope: Envelope) -> list[State]:
    """The conversations that the message could belong to. Of those on one connection, the first counts."""
    alike = [state for state in states if (state.agent_id, state.channel) == (envelope.agent_id, envelope.channel)]
    if not envelope.thread:
        return sorted(alike, key=lambda state: bool(state.thread) and state.address != envelope.address)
    # A thread takes over a conversation that has none, but not one that a person has at another address.
    unthreaded = (one for one in alike if not one.thread and (one.address == envelope.address or not one.paused))
    return [*(state for state in alike if state.thread == envelope.thread), *unthreaded]
