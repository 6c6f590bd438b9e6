"""Follow-ups fall due on one number, contacts are refused and downloads stall, while live replies are timed."""

import asyncio
import itertools
import statistics
import time
import uuid
from collections import defaultdict

import asyncpg

from repasse.v1.config_pb2 import CreateWorkspaceRequest, PublishRequest
from repasse.v1.router_pb2 import WakeConversationsRequest
from repasse.v1.workspace_pb2 import WorkspaceFile
from tests.channels.stand_ins.whatsapp import WhatsApp
from tests.load import workload

_SECONDS_BETWEEN = 0.5
_AT_ONCE = 16
_TRANSACTIONS = "SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = current_database()"
_FOLLOW_UP = {"stages": ["New"], "after": {"seconds": 1}, "move_to": "Reminded", "instruction": "Say <<Still there?>>"}


class Number(WhatsApp):
    def __init__(self, number_id):
        super().__init__()
        self.number_id, self.workspace = number_id, f"bench-{uuid.uuid4().hex[:8]}"
        self.follow_ups, self._replies = [], defaultdict(asyncio.Event)

    async def take(self, request, message, answer):
        if message["text"]["body"] == workload.REPLY.strip():
            self._replies[message["to"].removeprefix("+")].set()
        else:
            self.follow_ups.append(time.monotonic())
        return answer

    async def time_reply(self, phone):
        start = time.perf_counter()
        await self.tell(self.text(workload.question(0), phone))
        await self._replies[phone].wait()
        return (time.perf_counter() - start) * 1000


async def run(bench):
    sizes = bench.sizes
    async with (
        bench.deployment_with_channels() as (deployment, _),
        deployment.client() as client,
        Number("1001") as busy,
        Number("1002") as other,
    ):
        for number in (busy, other):
            await publish(client, number.workspace, [{"name": "sales", **number.connection}])
            port = deployment["channels"][0].env["REPASSE_CHANNELS_PORT"]
            number.webhook_url = f"http://127.0.0.1:{port}/channels/{number.workspace}/sales"
        due = phones_of(1, sizes.crowd_follow_ups)
        await _let_write(client, busy, due)
        async with bench.model.taking(sizes.model_seconds):
            usual = await timed(
                (busy, other), map(phone_of, itertools.count(200_000)), asyncio.sleep(sizes.crowd_usual_seconds)
            )
            busy.refused, busy.download_script = (
                set(phones_of(3, sizes.crowd_refused)),
                [asyncio.Event()] * sizes.crowd_stalled,
            )
            await busy.tell(*(busy.text("Hello", phone) for phone in busy.refused))
            await busy.tell(
                *(busy.file("document", b"%PDF", "application/pdf", one) for one in phones_of(4, sizes.crowd_stalled))
            )
            await publish(client, busy.workspace, [{"name": "sales", **busy.connection}], [_FOLLOW_UP])
            await client.router.WakeConversations(
                WakeConversationsRequest(workspace=busy.workspace, silent_for_at_most={"seconds": 86_400})
            )
            start = time.monotonic()
            crowded = await timed((busy, other), map(phone_of, itertools.count(500_000)), _followed_up(busy, len(due)))
        figures = {"follow_ups": len(due), "seconds": time.monotonic() - start, "over_the_limit": len(busy.violations)}
    return {"usual": usual, "crowded": crowded, **figures, "idle": await _idle(bench)}


def phone_of(number):
    return f"5531988{number:06}"


def phones_of(group, count):
    return [phone_of(group * 100_000 + number) for number in range(count)]


async def publish(client, workspace, connections, follow_ups=()):
    root = {"id": "team", "name": "Ana", "model": f"mock/{workload.MODEL}", "instruction": workload.SPECIALIST_PROMPT}
    file = WorkspaceFile(
        workspace=workspace,
        funnels=[{"name": "Sales", "stages": [{"name": "New"}, {"name": "Reminded"}]}],
        agents=[{**root, "funnel": "Sales", "debounce": {}, "follow_ups": follow_ups}],
        connections=connections,
    )
    if not follow_ups:
        await client.config.CreateWorkspace(CreateWorkspaceRequest(workspace=workspace))
    await client.config.Publish(PublishRequest(workspace=workspace, file=file))


async def _let_write(client, number, phones):
    """Through the router alone, which is quicker than webhooks, and opens their windows all the same."""

    async def write(some):
        for phone in some:
            number.text("Hello", phone)
            await client.send(number.workspace, "Hello", contact=phone, connection="sales")

    await asyncio.gather(*(write(phones[start::_AT_ONCE]) for start in range(_AT_ONCE)))


async def _followed_up(number, count):
    while len(number.follow_ups) < count:  # noqa: ASYNC110
        await asyncio.sleep(0.1)


async def timed(numbers, phones, work):
    """New contacts write to each number at a steady rate, whether or not the earlier ones have been answered."""
    until, rounds = asyncio.ensure_future(work), []
    while len(rounds) < 2 or not until.done():
        phone = next(phones)
        rounds.append(asyncio.gather(*(number.time_reply(phone) for number in numbers)))
        await asyncio.wait([until], timeout=_SECONDS_BETWEEN)
    figures = []
    for times in zip(*await asyncio.gather(*rounds), strict=True):
        cuts = statistics.quantiles(times, n=100, method="inclusive")
        figures.append({"messages": len(times), "p50_ms": cuts[49], "p95_ms": cuts[94], "max_ms": max(times)})
    return figures


async def _idle(bench):
    """Nearly every statement of an idle service is a transaction of its own, so PostgreSQL's count of those will do."""
    count, seconds = bench.sizes.idle_connections, bench.sizes.idle_seconds
    async with bench.deployment_with_channels() as (deployment, database_url), deployment.client() as client:
        for start in range(0, count, 100):
            numbers = (WhatsApp() for _ in range(start, min(count, start + 100)))
            await publish(
                client,
                f"idle-{uuid.uuid4().hex[:8]}",
                [_idle_connection(at, one) for at, one in enumerate(numbers, start)],
            )
        database = await asyncpg.connect(database_url)
        await asyncio.sleep(seconds / 2)
        before = await database.fetchval(_TRANSACTIONS)
        await asyncio.sleep(seconds)
        queries = await database.fetchval(_TRANSACTIONS) - before
        await database.close()
    return {"connections": count, "queries_a_second": queries / seconds}


def _idle_connection(number, whatsapp):
    whatsapp.number_id, whatsapp.origin = str(9_000 + number), "http://127.0.0.1:9"
    return {"name": f"number-{number}", **whatsapp.connection}
