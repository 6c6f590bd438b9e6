"""Asks the CRM who is in a campaign's audience, and what has become of them."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence

from repasse.internal.v1.crm_pb2 import GetOutcomesRequest
from repasse.v1 import campaigns_pb2 as pb
from repasse.v1.crm_pb2 import Contact, GetFunnelRequest, ListContactsRequest

from ...runtime.database import Database
from ...runtime.errors import FailedPrecondition, NotFound
from ...runtime.rpc.peers import Peers
from ...team.stages import matches, stage_names
from ..conversations import storage as conversations
from ..conversations.state import State
from . import recipients
from .rules import DAY, Letter, Target, fits, is_with_staff, letter_to

MAX_CONTACTS = 200_000
_SAMPLE = 5
_CONTACTS_AT_ONCE = 100
_OUTCOMES_AT_ONCE = 1_000
_WIN_WITHIN = 30 * DAY


async def gather(
    database: Database, peers: Peers, workspace: str, target: Target, response: pb.CreateCampaignResponse
) -> list[str]:
    """The ids of those whom the response's campaign can reach. It fills in the sample and the counts."""
    campaign, ids, left_out = response.campaign, list[str](), Counter[str]()
    request = ListContactsRequest(
        workspace=workspace, tag="".join(campaign.audience.tags[:1]), page_size=_CONTACTS_AT_ONCE
    )
    while True:
        page = await peers.crm.ListContacts(request)
        fitting = [contact for contact in page.contacts if fits(contact, campaign.audience)]
        for contact, states in await with_conversations(database, workspace, fitting):
            if not isinstance(letter := letter_to(contact, states, campaign, target), Letter):
                left_out[letter] += 1
                continue
            ids.append(contact.id)
            if is_with_staff(states):
                response.with_staff += 1
            elif len(response.sample) < _SAMPLE:
                response.sample.add(
                    contact_id=contact.id, name=contact.name, address=letter.address, text=letter.template.text
                )
        if len(ids) > MAX_CONTACTS:
            raise FailedPrecondition(f"audience: has more than {MAX_CONTACTS:,} contacts; narrow it")
        if not page.next_page_token:
            break
        request.page_token = page.next_page_token
        # Turns share this loop.
        await asyncio.sleep(0)
    if not ids:
        causes = "; ".join(f"{count:,} because {why}" for why, count in left_out.most_common())
        why = f"all who fit it are left out: {causes}" if causes else "no contact fits it"
        raise FailedPrecondition(f"audience: {why}", reason="EMPTY_AUDIENCE")
    response.left_out.update(left_out)
    campaign.progress.total = campaign.progress.unsent = len(ids)
    return ids


async def what_is_gone(peers: Peers, workspace: str, audience: pb.Audience) -> str:
    """In words, the funnel or the stage that it names and the CRM no longer has, if any."""
    if not audience.funnel:
        return ""
    try:
        funnel = (await peers.crm.GetFunnel(GetFunnelRequest(workspace=workspace, name=audience.funnel))).funnel
    except NotFound:
        return f"the funnel {audience.funnel!r} is gone"
    unknown = (one for one in audience.stages if not any(matches(one, stage) for stage in stage_names(funnel)))
    return next((f"the stage {pattern!r} is gone" for pattern in unknown), "")


async def with_conversations(
    database: Database, workspace: str, contacts: Sequence[Contact]
) -> list[tuple[Contact, list[State]]]:
    current = {id_: contact.id for contact in contacts for id_ in (contact.id, *contact.merged_ids)}
    states = defaultdict(list)
    for state in await conversations.of_contacts(database, workspace, list(current)) if current else ():
        states[current[state.contact_id or ""]].append(state)
    return [(contact, states[contact.id]) for contact in contacts]


async def results_of(database: Database, peers: Peers, workspace: str, campaign_id: str) -> pb.CampaignResults:
    """Two who have since been merged opt out and win as one."""
    after, replied, opted_out, revenues = "", 0, set(), dict[str, int]()
    while page := await recipients.page(database, campaign_id, after, _OUTCOMES_AT_ONCE):
        after, written_at = page[-1].contact_id, {one.contact_id: one.written_at for one in page}
        replied += sum(one.replied for one in page)
        asked = GetOutcomesRequest(workspace=workspace, contact_ids=written_at)
        for contact in (await peers.crm_internal.GetOutcomes(asked)).contacts:
            if contact.opted_out:
                opted_out.add(contact.id)
            for at in filter(None, map(written_at.get, contact.merged_ids)):
                if won := [deal for deal in contact.deals if 0 <= deal.close_time.ToMicroseconds() - at < _WIN_WITHIN]:
                    revenues[contact.id] = sum(deal.value_cents for deal in won)
    return pb.CampaignResults(
        opted_out=len(opted_out), replied=replied, won=len(revenues), revenue_cents=sum(revenues.values())
    )
