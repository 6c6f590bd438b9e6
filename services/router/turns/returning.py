"""Part of step 1. Someone whose deal is closed gets a new one by writing after a long silence."""

from repasse.internal.v1.crm_pb2 import ContactRecord, GetContactRecordRequest
from repasse.v1.config_pb2 import Version
from repasse.v1.workspace_pb2 import Agent

from ...runtime.database import Database
from ...runtime.rpc.peers import Peers
from ...team.stages import funnel_named, silences_before_a_new_deal
from ..conversations import storage as conversations
from ..conversations.state import State


async def renew_deal(
    database: Database, peers: Peers, version: Version, root: Agent, state: State, record: ContactRecord | None
) -> ContactRecord | None:
    """Comes before the message is stored, so it holds in a pause too. Gives the record, if it is known."""
    if not root.funnel or (funnel := funnel_named(version.file, root.funnel)) is None:
        return record
    silences = {kind: span.ToMicroseconds() for kind, span in silences_before_a_new_deal(funnel).items()}
    if state.now - state.contact_sent_at < min(silences.values()):
        return record
    request = GetContactRecordRequest(
        workspace=state.workspace, contact_id=state.contact_id or "", funnel=root.funnel, version=version.number
    )
    found = record or (await peers.crm_internal.GetContactRecord(request)).record
    if found.deal.kind not in silences:
        return record
    states = await conversations.of_contacts(database, state.workspace, [found.contact_id, *found.merged_ids])
    closed_at = state.own_clock.shown_at(found.deal.close_time.ToMicroseconds())
    if state.now - max([closed_at, *(one.contact_sent_at for one in states)]) < silences[found.deal.kind]:
        return record
    request.succeeds_deal_id = found.deal.id
    await peers.crm_internal.GetContactRecord(request)
    return None
