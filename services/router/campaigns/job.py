"""Sends a campaign, a few contacts at a time. Each is judged as their turn comes, and again at the send."""

from repasse.internal.v1.router_pb2 import SEND_CAUSE_CAMPAIGN, SendConditions
from repasse.v1.campaigns_pb2 import CAMPAIGN_STATE_FINISHED, CAMPAIGN_STATE_RUNNING, CAMPAIGN_STATE_STOPPED, Campaign
from repasse.v1.config_pb2 import Version
from repasse.v1.crm_pb2 import Contact, ListContactsRequest
from repasse.v1.router_pb2 import AUTHOR_OPERATOR, Delivery, Message

from ...runtime.database import Database
from ...runtime.jobs import Job, JobKind, Runner
from ...runtime.rpc.peers import Peers
from ...runtime.times import SECOND
from ...team import agents
from ...team.names import connection_with_id, id_of
from ..conversations import storage as conversations
from ..conversations.changes import Change
from ..conversations.resolver import ConversationResolver, Envelope
from ..conversations.state import State
from ..events import storage as events
from ..replies.channel_formats import DEFAULT_CHANNEL
from ..replies.parts import template_reply
from . import recipients, rules, storage
from .audience import what_is_gone, with_conversations

_SHORTEST_REST_SECONDS, _LONGEST_REST_SECONDS = 0.2, 300
_LEFT = "the contact has left the audience"


def target_of(version: Version, connection_id: str) -> rules.Target | None:
    if (connection := connection_with_id(version, connection_id)) is None:
        return None
    root = agents.root_of(version.file, connection.agent)
    return rules.Target(connection, connection_id, id_of(version.names.agents, root.id))


class CampaignJobs:
    def __init__(self, database: Database, peers: Peers, resolver: ConversationResolver, runner: Runner) -> None:
        self._database, self._peers, self._resolver = database, peers, resolver
        runner.register(storage.JOB, JobKind(self._send_some, seconds=120, first_wait=1, longest_wait=15))

    async def _send_some(self, job: Job) -> float | None:
        database, workspace = self._database, job.workspace
        if (campaign := await storage.named(database, workspace, job.subject)).state != CAMPAIGN_STATE_RUNNING:
            return None
        version = await self._peers.versions.current(workspace)
        if target_of(version, campaign.connection) is None:
            version = await self._peers.versions.current(workspace, fresh=True)
        target = target_of(version, campaign.connection)
        failing = rules.why_to_stop(await recipients.latest_failures(database, campaign.id))
        if target is None or failing:
            await storage.end(database, campaign.id, CAMPAIGN_STATE_STOPPED, failing or "its connection was removed")
            return None

        # In this order, a message that is put back between the two reads is seen by the second.
        in_the_outbox, now = await recipients.in_the_outbox(database, campaign.id), await events.clock(database)
        zone, sent = (
            version.file.time_zone or agents.TIME_ZONE,
            await self._sent_today(workspace, campaign, target, now),
        )
        opens, room = rules.room_at(now, campaign, target, zone, in_the_outbox, sent)
        pending = await recipients.pending(database, campaign.id, max(room, 1))
        if not (pending or in_the_outbox):
            await storage.end(database, campaign.id, CAMPAIGN_STATE_FINISHED)
            return None
        if room and (due := [id_ for id_, at in pending.items() if at <= now]):
            await self._send(workspace, campaign, target, zone, due)
        rest = (opens - now) / SECOND if pending and not in_the_outbox else 0
        return min(max(rest, _SHORTEST_REST_SECONDS), _LONGEST_REST_SECONDS)

    async def _sent_today(self, workspace: str, campaign: Campaign, target: rules.Target, now: int) -> rules.Sent:
        """What gets a number banned is all that it sends, so through Evolution every campaign counts."""
        if not campaign.per_day:
            return rules.Sent()
        is_shared = target.connection.HasField("evolution")
        ids = await storage.ids_on(self._database, workspace, campaign.connection) if is_shared else [campaign.id]
        return await recipients.sent_since(self._database, ids, now - rules.DAY)

    async def _send(self, workspace: str, campaign: Campaign, target: rules.Target, zone: str, ids: list[str]) -> None:
        database, asked = self._database, ListContactsRequest(workspace=workspace, contact_ids=ids, page_size=len(ids))
        found = await with_conversations(database, workspace, (await self._peers.crm.ListContacts(asked)).contacts)
        # After a renaming, everyone who is left would be skipped, with no word of why.
        if not all(rules.fits(contact, campaign.audience) for contact, _ in found) and (
            gone := await what_is_gone(self._peers, workspace, campaign.audience)
        ):
            await storage.end(database, campaign.id, CAMPAIGN_STATE_STOPPED, gone)
            return
        by_id = {id_: (contact, states) for contact, states in found for id_ in (contact.id, *contact.merged_ids)}
        conditions = SendConditions(cause=SEND_CAUSE_CAMPAIGN, campaign_id=campaign.id, time_zone=zone)
        if campaign.HasField("allowed_hours"):
            conditions.hours.CopyFrom(campaign.allowed_hours)
        for id_ in ids:
            contact, states = by_id.get(id_, (None, []))
            if contact is None:
                await recipients.skip(database, campaign.id, id_, _LEFT)
            elif isinstance(letter := await self._letter_to(contact, states, campaign, target), str):
                await recipients.skip(database, campaign.id, id_, letter)
            elif not await self._write(workspace, id_, contact, letter, target, conditions, campaign.name):
                await recipients.put_off(database, campaign.id, id_)

    async def _letter_to(
        self, contact: Contact, states: list[State], campaign: Campaign, target: rules.Target
    ) -> rules.Letter | str:
        """What the contact gets, or why they are skipped."""
        if not rules.fits(contact, campaign.audience):
            return _LEFT
        if rules.is_with_staff(states):
            return "the contact is paused or waits for a person"
        if contact.merged_ids and await recipients.any_written_to(
            self._database, campaign.id, [contact.id, *contact.merged_ids]
        ):
            return "the contact was merged with one who got it"
        return rules.letter_to(contact, states, campaign, target)

    async def _write(
        self,
        workspace: str,
        recipient: str,
        contact: Contact,
        letter: rules.Letter,
        target: rules.Target,
        conditions: SendConditions,
        author: str,
    ) -> bool:
        """False if the contact is being answered."""
        place = DEFAULT_CHANNEL, letter.address, "", (), "", target.connection_id, False
        conversation_id = letter.conversation_id or await self._resolver.of_contact(
            [contact.id, *contact.merged_ids], Envelope(workspace, 0, target.agent_id, "", *place)
        )
        reply = template_reply(letter.template, recipients.new_message_id(), author)
        message = Message(id=reply.id, author=AUTHOR_OPERATOR, text=reply.text, agent=author, automatic=True)
        message.template = letter.template.name
        async with self._database.transaction() as transaction:
            read = await conversations.get(transaction, conversation_id, lock=True)
            if read is None or read.continued_in or not read.is_idle:
                return False
            state = (change := Change(read)).state
            state.address = state.address if letter.conversation_id else letter.address
            state.add_message(reply.text)
            if await recipients.take(transaction, conditions.campaign_id, recipient, reply.id, state):
                change.send(message, [Delivery(id=reply.id, reply=reply)], conditions=conditions)
                await change.write(transaction)
        return True
