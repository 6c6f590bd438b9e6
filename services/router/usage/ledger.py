"""Takes the usage that executors count, and says what a workspace may still spend.

The limits come with the current version, and a capped workspace's spending is read in the background. So neither costs
a turn a round trip.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from repasse.internal.v1.ledger_pb2 import LedgerLine, ReportRequest, ReportResponse, SpendLimits
from repasse.v1.usage_pb2 import WorkspaceLimits

from ...runtime.cache import RENEW_SECONDS, Cache
from ...runtime.database import Database
from ...runtime.database.tallies import tally_in
from ...runtime.errors import NotFound, RepasseError, Unavailable
from ...runtime.tasks import Tasks
from ...runtime.versions import Versions
from ...runtime.workspaces import owning_workspace
from ...team import agents
from ...team.spending import NANOS_IN_A_MICRO, from_wire, is_spent
from .. import metrics
from . import storage
from . import tables as usage_tables

CAPPED_SECONDS = 300
"""How often a job that needs a model looks whether its workspace is still at its cap."""
_EVENTS = {"limit.near": 80, "limit.reached": 100}
"""At what percentage of the cap."""
_TRUSTED_SECONDS = 2
_CONFIG_SECONDS = 1

Month = tuple[str, str]
"""A workspace, and `YYYY-MM`."""


class WorkspaceBudget(NamedTuple):
    limits: WorkspaceLimits
    time_zone: str

    @property
    def now(self) -> datetime:
        return datetime.now(ZoneInfo(self.time_zone))

    @property
    def month(self) -> str:
        return self.now.date().isoformat()[:7]


class Ledger:
    def __init__(self, database: Database, versions: Versions, tasks: Tasks) -> None:
        self._database, self._versions = database, versions
        self.tally = tally_in(database, usage_tables.ledger)
        self._budgets: dict[str, WorkspaceBudget] = {}
        self._costs: defaultdict[Month, dict[str, int]] = defaultdict(dict)
        """The greatest that each line has been seen to be, in the database or on its way there."""
        self._read = Cache[Month, None](lambda month: self._read_costs([month]), size=10_000, seconds=_TRUSTED_SECONDS)
        self._announced: set[tuple[Month, int, str]] = set()
        tasks.every(RENEW_SECONDS, self.watch_caps)

    def take(self, lines: Iterable[LedgerLine]) -> None:
        for line in lines:
            self.tally.relay(from_wire(line))
            if not line.model:
                self._note_cost(line.workspace, line.period, line.id, line.totals[0])

    async def spend_limits(self, workspace: str) -> SpendLimits:
        """They are not called spent without asking config, so a cap that was just raised stops nothing."""
        spend_limits = await self._spend_limits(home := owning_workspace(workspace), fresh=False)
        return await self._spend_limits(home, fresh=True) if is_spent(spend_limits) else spend_limits

    async def max_calls(self, workspace: str, wanted: int) -> int:
        return min(wanted, (await self.budget(workspace)).limits.max_model_calls or wanted)

    async def budget(self, workspace: str, *, fresh: bool = False) -> WorkspaceBudget:
        """While config is away, work goes on under the limits that it last gave."""
        known = self._budgets.get(home := owning_workspace(workspace))
        if known is None or (not fresh and self._versions.knows(home)):
            return await self._learn(home, fresh)
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_CONFIG_SECONDS):
                return await self._learn(home, fresh)
        return known

    async def spent(self, workspace: str, month: str, *, fresh: bool = False) -> int:
        """By the workspace and its sandbox twin, in billionths of a dollar."""
        key = owning_workspace(workspace), month
        await (self._read_costs([key]) if fresh else self._read.get(key))
        return sum(self._costs[key].values())

    async def watch_caps(self) -> None:
        """Learns what other replicas have stored for the capped workspaces in use, and announces what that comes to."""
        budgets, asked_at = self._budgets, time.monotonic()
        caps = {
            (home, month): cap
            for home, month in self._read.in_use()
            if (cap := budgets[home].limits.monthly_cost_micros) and month == budgets[home].month
        }
        if caps:
            await self._read_costs(list(caps))
        metrics.CAP_USED.clear()
        for key, cap in caps.items():
            self._read.put(key, None, asked_at)
            metrics.CAP_USED.labels(key[0]).set(sum(self._costs[key].values()) / NANOS_IN_A_MICRO / cap)
        for key, cap in caps.items():
            await self._announce(key, cap)

    async def Report(self, request: ReportRequest) -> ReportResponse:
        self.take(request.lines)
        await self.tally.flush()
        spend_limits = {}

        async def add_limits(workspace: str) -> None:
            with suppress(RepasseError):
                spend_limits[workspace] = await self.spend_limits(workspace)

        await asyncio.gather(*map(add_limits, request.workspaces))
        return ReportResponse(spend_limits=spend_limits)

    async def _spend_limits(self, home: str, *, fresh: bool) -> SpendLimits:
        limits, time_zone = budget = await self.budget(home, fresh=fresh)
        spend_limits = SpendLimits(time_zone=time_zone, max_tokens=limits.max_tokens)
        if limits.monthly_cost_micros:
            spend_limits.left_nanos = limits.monthly_cost_micros * NANOS_IN_A_MICRO - await self.spent(
                home, budget.month
            )
        return spend_limits

    async def _learn(self, home: str, fresh: bool) -> WorkspaceBudget:
        try:
            limits = (await self._versions.workspace(home, fresh=fresh)).limits
        except NotFound:
            # The operator can try a file out before its workspace exists.
            return WorkspaceBudget(WorkspaceLimits(), agents.TIME_ZONE)
        self._budgets[home] = budget = WorkspaceBudget(limits, await self._versions.time_zone(home) or agents.TIME_ZONE)
        return budget

    async def _read_costs(self, months: Sequence[Month]) -> None:
        for row in await storage.months(self._database, months):
            self._note_cost(*row)

    def _note_cost(self, home: str, month: str, line: str, cost: int) -> None:
        costs = self._costs[home, month]
        costs[line] = max(cost, costs.get(line, 0))

    async def _announce(self, key: Month, cap: int) -> None:
        cost = sum(self._costs[key].values()) // NANOS_IN_A_MICRO
        for type_, percent in _EVENTS.items():
            if 100 * cost >= percent * cap and (key, cap, type_) not in self._announced:
                await storage.announce(self._database, key[0], type_, key[1], cap, cost)
                self._announced.add((key, cap, type_))
