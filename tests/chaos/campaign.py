"""A campaign's audience, of whom some opt out, and what is wrong with what they got. The benchmark uses it too."""

import asyncio
import random
import time
from collections import defaultdict

from repasse.client import pages
from repasse.v1 import campaigns_pb2 as pb
from repasse.v1.crm_pb2 import ListContactsRequest, UpdateContactRequest
from repasse.v1.sales_pb2 import ImportContactsRequest
from tests.channels.stand_ins.whatsapp import refusal
from tests.chaos.backend import persist
from tests.chaos.faults import LEAVING_SECONDS, left_on_waking, uncut
from tests.chaos.team import WORKSPACE

VIOLATION = "Campaign messages wrongly sent or left out"
TEMPLATE = {"name": "offer", "parameters": ["{{contact.name}}"], "text": "Hello, {{1}}!", "only_by_name": True}
_TAG, _PAGE = "leads", 1_000
# A refused message is first tried again after a second.
_BEFORE_A_RETRY_SECONDS = 0.5


class Audience:
    """Each of `stoppers` has its message refused, writes a stop word while it waits, and is then refused no more."""

    def __init__(self, workspace, phones, tasks, write):
        """`write` posts a contact's text until it is taken."""
        self.phones, self.stoppers, self.leavers = phones, set(phones[::50]), set(phones[25::50])
        self.got_at, self.opted_out_at = defaultdict(list), {}
        self._workspace, self._tasks, self._write, self._stopping = workspace, tasks, write, set()

    async def add(self, client, phones, *tags):
        for start in range(0, len(phones), _PAGE):
            rows = [{"address": f"+{one}", "name": "Ana", "tags": [_TAG, *tags]} for one in phones[start:][:_PAGE]]
            await client.crm.ImportContacts(ImportContactsRequest(workspace=self._workspace, rows=rows))

    def take(self, phone):
        """WhatsApp's refusal, or None if it takes the message."""
        if phone in self.stoppers and phone not in self.opted_out_at:
            if phone not in self._stopping:
                self._stopping.add(phone)
                self._tasks.start(self._write_to_stop(phone))
            return refusal(131056)
        self.got_at[phone].append(time.monotonic())
        return None

    async def opt_out(self, client, phones):
        """Those of them who leave, as a backend would do it, with no regard to where the campaign has got."""
        leavers = [phone for phone in phones if phone in self.leavers]
        for phone in random.Random(0).sample(leavers, len(leavers)):
            request = UpdateContactRequest(workspace=self._workspace, address=phone, contact={"opted_out": True})
            await persist(client.crm.UpdateContact, request)
            self.opted_out_at[phone] = time.monotonic()
            await asyncio.sleep(0.4)

    @property
    def repeats(self):
        return sum(len(times) - 1 for times in self.got_at.values())

    def wrong(self, progress, cuts, freezes=()):
        """Under each heading, a line for each contact or copy."""
        late = [
            f"{phone} opted out at {at:.2f}, and got it at {got:.2f}"
            for phone, at in self.opted_out_at.items()
            for got in self.got_at.get(phone, ())
            if got > at + LEAVING_SECONDS * (phone not in self.stoppers) and not left_on_waking(at, got, freezes)
        ]
        left_out = sorted(set(self.phones) - self.got_at.keys() - self.opted_out_at.keys())
        surplus = progress.sent - len(self.got_at)
        return {
            "Repeats with no cut": [
                f"{phone} got it at {times}" for phone, times in self.got_at.items() for _ in uncut(times, cuts)[1:]
            ],
            "Sent after an opt-out": late,
            "Left out, and not shown as failed": left_out[progress.failed :],
            "Shown as sent, and not sent": [f"{progress.sent} are shown, and {len(self.got_at)} got it"] * surplus,
        }

    async def _write_to_stop(self, phone):
        start = time.monotonic()
        await self._write("PARE", phone)
        if time.monotonic() - start > _BEFORE_A_RETRY_SECONDS:
            # A retry may have passed its last check before the word was taken.
            await asyncio.sleep(LEAVING_SECONDS)
        self.opted_out_at[phone] = time.monotonic()


class Campaigns:
    """One would go at the number's full pace and meet few faults, so the audience is dealt among several."""

    def __init__(self, client, audience, count):
        self.audience, self.contact_ids, self.progress = audience, set(), pb.CampaignProgress()
        self._client, size = client, -(-len(audience.phones) // count)
        starts = range(0, len(audience.phones), size)
        self._parts = {f"part-{start}": audience.phones[start : start + size] for start in starts}
        self._unstarted = list(self._parts)

    async def prepare(self):
        for name, phones in self._parts.items():
            await self.audience.add(self._client, phones, name)
        request = ListContactsRequest(workspace=WORKSPACE, page_size=100)
        async for page in pages(self._client.crm.ListContacts, request):
            self.contact_ids.update(contact.id for contact in page.contacts)

    async def start_next(self):
        if self._unstarted:
            name = self._unstarted.pop(0)
            about = {"name": name, "request_id": name, "audience": {"tags": [name]}, "template": TEMPLATE["name"]}
            await persist(self._client.router.CreateCampaign, pb.CreateCampaignRequest(workspace=WORKSPACE, **about))
            await self.audience.opt_out(self._client, self._parts[name])

    async def violations(self, faults, seconds):
        """Waits for their ends, for as long as each `seconds` bring some progress."""
        ended = [await self._ended(name, seconds) for name in self._parts]
        for name in ("total", "sent", "failed", "skipped", "unsent"):
            setattr(self.progress, name, sum(getattr(campaign.progress, name) for campaign in ended))
        wrong = self.audience.wrong(self.progress, faults.cuts, faults.freezes)
        return [
            *(
                f"{campaign.name} is {pb.CampaignState.Name(campaign.state)}. {campaign.stop_reason}"
                for campaign in ended
                if campaign.state != pb.CAMPAIGN_STATE_FINISHED
            ),
            *(f"{heading}: {line}" for heading, lines in wrong.items() for line in lines),
        ]

    async def _ended(self, name, seconds):
        request, before, deadline = pb.GetCampaignRequest(workspace=WORKSPACE, id=name, progress_only=True), None, 0
        while True:
            campaign = (await self._client.router.GetCampaign(request)).campaign
            if campaign.progress != before:
                before, deadline = campaign.progress, time.monotonic() + seconds
            if campaign.state != pb.CAMPAIGN_STATE_RUNNING or time.monotonic() > deadline:
                return campaign
            await asyncio.sleep(0.5)
