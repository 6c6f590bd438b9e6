"""The time of an import, and of search, the queue, usage and a report, with a year of business stored."""

import asyncio
import csv
import statistics
import sys
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from repasse.v1 import config_pb2, crm_pb2, router_pb2, sales_pb2, usage_pb2
from tests.load import year
from tests.load.copies import settle
from tests.load.engine import FUNNEL
from tests.load.workload import question

_TURNS = 5
# PostgreSQL may change a prepared statement's plan after five runs.
_WARM_UP_CALLS = 7


async def run(bench):
    async with bench.repasse() as engine:
        await _publish_sales_team(engine)
        addresses = [f"55119{60_000_000 + number}" for number in range(bench.sizes.contacts)]
        await engine.converse(addresses[:1], _TURNS)
        await engine.copy(addresses[0], addresses[1:])
        stored = await year.spread(engine.database_url, engine.workspace)
        await settle(engine.database_url)
        times = defaultdict(list)
        for _ in range(_WARM_UP_CALLS + bench.sizes.business_calls):
            for name, (call, request, check) in _calls(engine, addresses[1]).items():
                start = time.perf_counter()
                response = await call(request)
                times[name].append((time.perf_counter() - start) * 1000)
                assert check(response), f"{name} answered {response}"
        measured = {name: ms[_WARM_UP_CALLS:] for name, ms in times.items()}
        return {
            **stored,
            "ms": {name: {"p50": statistics.median(ms), "most": max(ms)} for name, ms in measured.items()},
            "import": await _import(engine, bench.folder / "contacts.csv", bench.sizes.imported_rows, addresses[0]),
        }


async def _publish_sales_team(engine):
    config, own = engine.client.config, {"workspace": engine.workspace}
    file = (await config.GetVersion(config_pb2.GetVersionRequest(**own))).version.file
    for name, kind, _ in year.LATER_STAGES:
        file.funnels[0].stages.add(name=name, kind=kind)
    file.default_region = "BR"
    file.contact_fields.add(key="nascimento", type="FIELD_TYPE_DATE")
    await config.Publish(config_pb2.PublishRequest(**own, file=file))
    await engine.client.crm.ListFunnels(crm_pb2.ListFunnelsRequest(**own))


def _calls(engine, old_address):
    crm, router, own = engine.client.crm, engine.client.router, {"workspace": engine.workspace}

    def search(query, *, finds=True):
        return (
            crm.ListContacts,
            crm_pb2.ListContactsRequest(**own, query=query),
            lambda found: bool(found.contacts) == finds,
        )

    def month(ending_days_ago):
        end = datetime.now(UTC) - timedelta(days=ending_days_ago)
        return {**own, "start_time": end - timedelta(days=30), "end_time": end}

    def report(ending_days_ago):
        return (
            crm.GetFunnelReport,
            sales_pb2.GetFunnelReportRequest(**month(ending_days_ago)),
            lambda found: found.opened and (found.revenue_cents or not found.won),
        )

    queue = router_pb2.ListConversationsRequest(**own, waiting_only=True)
    tagged = {**own, "funnel": FUNNEL, "tag": year.TAG}
    return {
        "Search, a rare name": search(year.RARE_NAME),
        "Search, a common name": search("maria"),
        "Search, a number with no ninth digit": search(f"(11) {old_address[-8:-4]}-{old_address[-4:]}"),
        "Search, no match": search("ninguém", finds=False),
        "`CountQueue`": (router.CountQueue, router_pb2.CountQueueRequest(**own), lambda found: found.waiting),
        "`ListConversations`, `waiting_only`": (router.ListConversations, queue, lambda found: found.conversations),
        "`GetUsage`, 30 days": (router.GetUsage, usage_pb2.GetUsageRequest(**month(0)), lambda found: found.rows),
        "`GetFunnelReport`, the last 30 days": report(0),
        "`GetFunnelReport`, 30 days half a year ago": report(180),
        "`ListDeals` by tag": (crm.ListDeals, crm_pb2.ListDealsRequest(**tagged), lambda found: found.deals),
        "`CountDeals` by tag": (crm.CountDeals, crm_pb2.CountDealsRequest(**tagged), lambda found: found.deals),
    }


async def _import(engine, path, rows, talker):
    """By the command, from its start to its exit, while one contact keeps talking."""
    with path.open("w", encoding="cp1252", newline="") as file:
        sheet = csv.writer(file, delimiter=";")
        sheet.writerow(["Nome", "Telefone", "E-mail", "Etiquetas", "Etapa", "Nascimento"])
        sheet.writerows(
            (
                f"João {n}",
                f"(31) 9{7_000 + n // 10_000}-{n % 10_000:04}",
                f"j{n}@example.com",
                f"feira, lote {n % 20}",
                "Qualified",
                f"{28 - n % 28}/03/1990",
            )
            for n in range(rows)
        )
    command = sys.executable, "-m", "repasse.cli", "contact", "import", engine.workspace, path
    start, turns_ms = time.perf_counter(), []
    process = await asyncio.create_subprocess_exec(*command, env=engine.client_env, stdout=asyncio.subprocess.PIPE)
    ended = asyncio.create_task(process.communicate())
    while not (turns_ms and ended.done()):
        sent = time.perf_counter()
        await engine.send(talker, question(0))
        turns_ms.append((time.perf_counter() - sent) * 1000)
        await asyncio.wait([ended], timeout=0.25)
    printed = ended.result()[0].decode()
    assert f"{rows:,} created" in printed, printed
    return {
        "rows": rows,
        "seconds": time.perf_counter() - start,
        "turn_p50_ms": statistics.median(turns_ms),
        "turn_most_ms": max(turns_ms),
    }
