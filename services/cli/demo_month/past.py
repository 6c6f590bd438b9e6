"""All that the demo fakes: the clock is set back, and the scripted calls are given a cost."""

import math
import random
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from repasse.internal.v1.ledger_pb2 import ReportRequest
from repasse.v1.config_pb2 import SetWorkspaceLimitsRequest
from repasse.v1.usage_pb2 import GetUsageRequest, WorkspaceLimits

from ...client import Client
from ...runtime import times
from ...runtime.ids import new_id
from ...runtime.rpc.peers import Peers
from ...runtime.settings import Settings
from ...runtime.tally import TallyLine
from ...team.spending import Counts, to_wire

_NANOS_IN_A_DOLLAR = 10**9
_INPUT_NANOS, _OUTPUT_NANOS = 5_000, 25_000
"""For a token."""


def go_to(moment: datetime) -> None:
    """The clock runs on from there, for the whole process. So the process must serve only the demo's own folder."""
    times.set_back(datetime.now(UTC) - moment)


@contextmanager
def starting_at(moment: datetime) -> Iterator[None]:
    go_to(moment)
    try:
        yield
    finally:
        times.set_back(timedelta())


async def invent_costs(settings: Settings, client: Client, workspace: str, since: datetime) -> None:
    """A script reads no tokens and costs nothing. This reports some for each call that it made, and sets a cap."""
    request = GetUsageRequest(workspace=workspace)
    request.start_time.FromDatetime(since)
    chance, lines, months = random.Random(workspace), list[TallyLine](), Counter[str]()
    for row in (await client.router.GetUsage(request)).rows:
        read, written = (row.model_calls * chance.randrange(*tokens) for tokens in ((2_200, 3_400), (60, 140)))
        counts = Counts(read * _INPUT_NANOS + written * _OUTPUT_NANOS, input_tokens=read, output_tokens=written)
        lines.append(TallyLine((workspace, row.day, row.agent, row.model), new_id("line"), counts))
        months[row.day[:7]] += counts.cost_nanos
    lines += [TallyLine((workspace, month, "", ""), new_id("line"), Counts(cost)) for month, cost in months.items()]
    peers = Peers(settings)
    try:
        await peers.ledger.Report(ReportRequest(lines=map(to_wire, lines)))
    finally:
        await peers.close()
    dollars = math.ceil(1.5 * months.total() / _NANOS_IN_A_DOLLAR)
    limits = WorkspaceLimits(monthly_cost_micros=dollars * 1_000_000)
    await client.config.SetWorkspaceLimits(SetWorkspaceLimitsRequest(workspace=workspace, limits=limits))
