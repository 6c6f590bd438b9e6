"""Finds the conversation that a sender's message belongs to, starting or joining conversations as need be."""

import json
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from repasse.internal.v1.crm_pb2 import ContactRecord, ResolveContactRequest
from repasse.v1.config_pb2 import Version
from repasse.v1.crm_pb2 import MessageSource
from repasse.v1.router_pb2 import Sender
from repasse.v1.workspace_pb2 import Agent

from ...runtime.cache import Cache
from ...runtime.database import Database, Queries
from ...runtime.rpc.peers import Peers
from ...runtime.times import SECOND
from ..rules import schedule
from ..rules.channels import channel_name
from ..rules.state import State
from ..storage import conversations, pausing
from ..storage.changes import Change


class Envelope(NamedTuple):
    """All that decides which conversation a message belongs to, and all that it tells the CRM."""

    workspace: str
    version: int
    agent_id: str
    funnel: str
    channel: str
    address: str
    name: str
    aliases: tuple[str, ...]
    source: bytes = b""
    opt_out: bool = False

    @classmethod
    def of(cls, workspace: str, version: Version, root: Agent, channel: str, sender: Sender) -> "Envelope":
        about = sender.address, sender.name, tuple(sender.aliases)
        return cls(workspace, version.number, root.id, root.funnel, channel_name(channel), *about)


@dataclass(slots=True)
class _Entry:
    conversation_id: str
    record: ContactRecord | None
    asked_at: float


class Directory:
    """An answer can go stale through a merge or an erasure. Whoever then reads the row sees that, and says `forget`."""

    def __init__(self, database: Database, peers: Peers) -> None:
        self._database, self._peers = database, peers
        self._ids = Cache(self._resolve, size=20_000, seconds=3_600)

    def knows(self, envelope: Envelope) -> bool:
        """If not, `find` may create the contact."""
        return envelope in self._ids

    async def find(self, envelope: Envelope) -> tuple[State | None, ContactRecord | None]:
        """The conversation, and the contact's record if the CRM has just given it and no turn can have changed it."""
        # A stop word counts each time that it is sent, and a source seldom comes twice.
        entry = await (self._resolve if envelope.opt_out or envelope.source else self._ids.get)(envelope)
        record, entry.record = entry.record, None
        state = await conversations.get(self._database, entry.conversation_id)
        age = int((time.monotonic() - entry.asked_at) * SECOND)
        return state, record if state and age < SECOND and state.lease_until < state.now - age else None

    async def conversation_id(self, envelope: Envelope) -> str:
        while (state := (await self.find(envelope))[0]) is None or state.continued_in:
            self.forget(envelope)
        return state.id

    def forget(self, envelope: Envelope) -> None:
        self._ids.forget(envelope)

    async def _resolve(self, envelope: Envelope) -> _Entry:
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
        contact_ids = [record.contact_id, *record.merged_ids]
        while True:
            if record.merged_ids:
                async with self._database.transaction() as transaction:
                    await _join(
                        transaction, await conversations.of_contacts(transaction, workspace, contact_ids, lock=True)
                    )
            for state in await conversations.of_contacts(self._database, workspace, contact_ids):
                if (state.agent_id, state.channel) == (envelope.agent_id, envelope.channel):
                    return _Entry(state.continued_in or state.id, record, asked_at)
            about = workspace, envelope.agent_id, envelope.channel, record.contact_id
            if created := await conversations.create(self._database, *about):
                return _Entry(created, record, asked_at)


async def _join(transaction: Queries, states: list[State]) -> None:
    """Of one person's conversations with the same agent on the same channel, the oldest continues the others."""
    groups: dict[tuple[str, str], list[Change]] = defaultdict(list)
    for state in states:
        groups[state.agent_id, state.channel].append(Change(state))
    for first, *others in groups.values():
        oldest = first.state
        if not (joining := [change for change in others if change.state.continued_in != oldest.id]):
            continue
        for other in (change.state for change in joining):
            if other.paused and not oldest.paused:
                await pausing.pause(transaction, first, other.pause_reason)
            oldest.variables = _with_missing(oldest.variables, other.variables)
            oldest.outputs = _with_missing(oldest.outputs, other.outputs)
            oldest.hand_over_reason = oldest.hand_over_reason or other.hand_over_reason
            oldest.take_over(other)
            schedule.move(other, oldest)
        for change in (first, *joining):
            if oldest.paused and not change.state.paused:
                await pausing.pause(transaction, change, oldest.pause_reason)
            await change.write(transaction)


def _with_missing(own: str, others: str) -> str:
    return json.dumps({**json.loads(others or "{}"), **json.loads(own or "{}")})
