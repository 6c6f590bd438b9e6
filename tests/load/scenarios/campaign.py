"""A campaign goes out while live replies are timed, and then while services are killed and the database restarts."""

import asyncio
import itertools
import time
from contextlib import suppress

import aiohttp

from repasse.v1 import campaigns_pb2 as pb
from tests.chaos.campaign import TEMPLATE, Audience
from tests.chaos.faults import Faults
from tests.chaos.plan import Fault
from tests.load.scenarios.crowd import Number, phone_of, phones_of, publish, timed
from tests.support.waiting import Background, eventually

_CALM_SHARE = 0.4


class _Number(Number):
    def __init__(self, phones, tasks):
        super().__init__("1001")
        self.templates["offer", "pt_BR"] = 1
        self.audience = Audience(self.workspace, phones, tasks, self._write)

    async def take(self, request, message, answer):
        if message["type"] != "template":
            return await super().take(request, message, answer)
        refused = self.audience.take(message["to"].removeprefix("+"))
        return answer if refused is None else refused

    async def _write(self, text, phone):
        webhook = self.text(text, phone)

        async def is_taken():
            with suppress(aiohttp.ClientError):
                return await self.post(webhook) == 200

        await eventually(is_taken, 120)


async def run(bench):
    sizes, phones = bench.sizes, phones_of(1, bench.sizes.campaign_contacts)
    async with (
        bench.deployment_with_channels() as (deployment, _),
        deployment.client() as client,
        Background() as tasks,
        _Number(phones, tasks) as number,
    ):
        own, faults = {"workspace": number.workspace}, Faults(deployment, bench.postgres, None, tasks)
        await _prepare(client, number, phones, deployment["channels"][0].env["REPASSE_CHANNELS_PORT"])
        asking = pb.GetCampaignRequest(**own, id="offer", progress_only=True)

        async def has_reached(share):
            while len(number.audience.got_at) < share * len(phones) * 0.9:  # noqa: ASYNC110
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
            opting_out = tasks.start(number.audience.opt_out(client, phones))
            (beside,) = await timed([number], _callers(500_000), has_reached(_CALM_SHARE))
            for index, (action, victim) in enumerate(sizes.campaign_faults):
                await has_reached(_CALM_SHARE + (1 - _CALM_SHARE) * index / len(sizes.campaign_faults))
                await faults.strike(Fault(0, action, victim))
                await faults.end()
            progress = (await eventually(has_ended, 900)).progress
            await opting_out
        seconds = {"seconds": time.monotonic() - start, "seconds_to_create": created}
    counts = {name: getattr(progress, name) for name in ("total", "sent", "failed", "skipped", "unsent")}
    return {"usual": usual, "beside": beside, **seconds, **counts, **_judged(number, faults, progress)}


def _callers(first):
    return map(phone_of, itertools.count(first))


async def _prepare(client, number, phones, port):
    connection = {"name": "sales", "whatsapp": number.connection["whatsapp"] | {"templates": [TEMPLATE]}}
    await publish(client, number.workspace, [connection])
    number.webhook_url = f"http://127.0.0.1:{port}/channels/{number.workspace}/sales"
    await number.audience.add(client, phones)


def _judged(number, faults, progress):
    wrong = {heading: len(lines) for heading, lines in number.audience.wrong(progress, faults.cuts).items()}
    return {
        "faults": faults.struck.total(),
        "opt_outs": len(number.audience.opted_out_at),
        "repeats_after_a_cut": number.audience.repeats - wrong["Repeats with no cut"],
        "over_the_limit": len(number.violations),
        "wrong": wrong,
    }
