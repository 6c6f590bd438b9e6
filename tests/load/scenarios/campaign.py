"""A campaign goes out while live replies are timed, and then while services are killed and the database restarts."""

import asyncio
import itertools
import random
import time
from collections import defaultdict
from contextlib import suppress

import aiohttp

from repasse.v1 import campaigns_pb2 as pb
from repasse.v1.crm_pb2 import UpdateContactRequest
from repasse.v1.sales_pb2 import ImportContactsRequest
from tests.channels.stand_ins.whatsapp import refusal
from tests.chaos.faults import Faults
from tests.chaos.plan import Fault
from tests.load.scenarios.crowd import Number, phone_of, phones_of, publish, timed
from tests.support.waiting import Background, eventually

_TEMPLATE = {"name": "offer", "parameters": ["{{contact.name}}"], "text": "Hello, {{1}}!", "only_by_name": True}
_CALM_SHARE = 0.4
# On a busy machine: from WhatsApp's taking a message to its record, and from a message's last check to that taking.
_RECORDING_SECONDS, _LEAVING_SECONDS = 1.5, 1


class _Audience(Number):
    """Each of `stoppers` has its message refused, writes a stop word while it waits, and is then refused no more."""

    def __init__(self, tasks):
        super().__init__("1001")
        self.templates["offer", "pt_BR"] = 1
        self.got_at, self.opted_out_at, self.stoppers, self._stopping = defaultdict(list), {}, set(), set()
        self._tasks = tasks

    async def take(self, request, message, answer):
        if message["type"] != "template":
            return await super().take(request, message, answer)
        if (phone := message["to"].removeprefix("+")) in self.stoppers - self.opted_out_at.keys():
            if phone not in self._stopping:
                self._stopping.add(phone)
                self._tasks.start(self._write_to_stop(phone))
            return refusal(131056)
        self.got_at[phone].append(time.monotonic())
        return answer

    async def _write_to_stop(self, phone):
        webhook = self.text("PARE", phone)

        async def is_taken():
            with suppress(aiohttp.ClientError):
                return await self.post(webhook) == 200

        await eventually(is_taken, 120)
        self.opted_out_at[phone] = time.monotonic()


async def run(bench):
    sizes, phones = bench.sizes, phones_of(1, bench.sizes.campaign_contacts)
    async with (
        bench.deployment_with_channels() as (deployment, _),
        deployment.client() as client,
        Background() as tasks,
        _Audience(tasks) as number,
    ):
        own, faults = {"workspace": number.workspace}, Faults(deployment, bench.postgres, None, tasks)
        await _prepare(client, number, phones, deployment["channels"][0].env["REPASSE_CHANNELS_PORT"])
        asking = pb.GetCampaignRequest(**own, id="offer", progress_only=True)

        async def has_reached(share):
            while len(number.got_at) < share * len(phones) * 0.9:  # noqa: ASYNC110
                await asyncio.sleep(0.1)

        async def has_ended():
            await asyncio.sleep(0.2)
            campaign = (await client.router.GetCampaign(asking)).campaign
            return campaign.state != pb.CAMPAIGN_STATE_RUNNING and campaign

        async with bench.model.taking(sizes.model_seconds):
            (usual,) = await timed([number], _callers(200_000), asyncio.sleep(sizes.crowd_usual_seconds))
            start = time.monotonic()
            await client.router.CreateCampaign(
                pb.CreateCampaignRequest(**own, name="offer", audience={"tags": ["leads"]}, template="offer")
            )
            created = time.monotonic() - start
            opting_out = tasks.start(_opt_out(client, number, phones[25::50]))
            (beside,) = await timed([number], _callers(500_000), has_reached(_CALM_SHARE))
            for index, (action, victim) in enumerate(sizes.campaign_faults):
                await has_reached(_CALM_SHARE + (1 - _CALM_SHARE) * index / len(sizes.campaign_faults))
                await faults.strike(Fault(0, action, victim))
                await faults.end()
            progress = (await eventually(has_ended, 900)).progress
            await opting_out
        seconds = {"seconds": time.monotonic() - start, "seconds_to_create": created}
    counts = {name: getattr(progress, name) for name in ("total", "sent", "failed", "skipped", "unsent")}
    return {"usual": usual, "beside": beside, **seconds, **counts, **_judged(number, phones, faults, progress)}


def _callers(first):
    return map(phone_of, itertools.count(first))


async def _prepare(client, number, phones, port):
    connection = {"name": "sales", "whatsapp": number.connection["whatsapp"] | {"templates": [_TEMPLATE]}}
    await publish(client, number.workspace, [connection])
    number.webhook_url, number.stoppers = (
        f"http://127.0.0.1:{port}/channels/{number.workspace}/sales",
        set(phones[::50]),
    )
    for start in range(0, len(phones), 1_000):
        rows = [{"address": f"+{phone}", "name": "Ana", "tags": ["leads"]} for phone in phones[start : start + 1_000]]
        await client.crm.ImportContacts(ImportContactsRequest(workspace=number.workspace, rows=rows))


async def _opt_out(client, number, phones):
    """As a backend would, with no regard to where the campaign has got."""
    for phone in random.Random(0).sample(phones, len(phones)):
        request = UpdateContactRequest(workspace=number.workspace, address=phone, contact={"opted_out": True})
        await client.crm.UpdateContact(request)
        number.opted_out_at[phone] = time.monotonic()
        await asyncio.sleep(0.4)


def _judged(number, phones, faults, progress):
    def was_cut(at):
        return any(start - _RECORDING_SECONDS <= at <= end + _LEAVING_SECONDS for start, end in faults.cuts)

    repeated = [at for times in number.got_at.values() for at in times[:-1]]
    late = [
        phone
        for phone, at in number.opted_out_at.items()
        if any(got > at + _LEAVING_SECONDS * (phone not in number.stoppers) for got in number.got_at.get(phone, ()))
    ]
    left_out = set(phones) - number.got_at.keys() - number.opted_out_at.keys()
    return {
        "faults": faults.struck.total(),
        "opt_outs": len(number.opted_out_at),
        "repeats_after_a_cut": sum(map(was_cut, repeated)),
        "over_the_limit": len(number.violations),
        "wrong": {
            "Repeats with no cut": sum(not was_cut(at) for at in repeated),
            "Sent after an opt-out": len(late),
            "Left out, and not shown as failed": max(0, len(left_out) - progress.failed),
            "Shown as sent, and not sent": max(0, progress.sent - len(number.got_at)),
        },
    }
