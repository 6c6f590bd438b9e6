"""Counts and prices this replica's requests to providers, and reports them to the router's ledger.

A run's events carry its lines, so that its router knows them at once. Every line is also reported in the background,
which covers the events that nobody read, and the work that no run does.
"""

import logging
import time
from collections import Counter as Sums
from collections.abc import Sequence
from functools import cache
from zoneinfo import ZoneInfo

from prometheus_client import Counter, Gauge

from repasse.internal.v1.ledger_pb2 import LedgerLine, ReportRequest, ReportResponse, SpendLimits

from ...runtime.errors import RepasseError, Unavailable
from ...runtime.rpc.peers import Peers
from ...runtime.tally import Key, Tally, TallyLine
from ...runtime.times import now_at
from ...runtime.workspaces import owning_workspace
from ...team import agents
from ...team.prices import FREE, Price, Usage, Work
from ...team.spending import NANOS_IN_A_MICRO, CapReached, Counts, is_spent, to_wire

log = logging.getLogger(__name__)

_NAME_CHARS = 200
"""Above any workspace's name. A longer one, of a workspace that does not exist, would not fit the ledger's index."""
_REPORT_SECONDS = 3
_WARN_SECONDS = 60

_DOLLARS = Counter("repasse_model_cost_dollars", "What priced requests cost, in US dollars", ["provider"])
_UNPRICED = Counter("repasse_unpriced_calls", "Requests to models that have no price", ["provider"])
_BEHIND = Gauge("repasse_ledger_behind_seconds", "How long this replica has failed to report its counts to a router")
_dollars = cache(_DOLLARS.labels)


class Meter:
    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self.tally = Tally(self._report)
        self.spent: Sums[str] = Sums()
        """By each workspace and its sandbox, since this process began."""
        self.capped_at: dict[str, float] = {}
        """When the router last said that a workspace was at its cap."""
        self._failing_since: float | None = None
        self._warned_at = -float("inf")
        _BEHIND.set_function(lambda: time.monotonic() - self._failing_since if self._failing_since else 0)

    async def spend_limits_of(self, workspace: str) -> SpendLimits:
        """For work that no router asked for. Only a cap makes it wait for one."""
        versions = self._peers.versions
        if not (await versions.workspace(owning_workspace(workspace))).limits.monthly_cost_micros:
            return SpendLimits(time_zone=await versions.time_zone(workspace))
        await self.tally.flush()
        spend_limits = (await self._ask(ReportRequest(workspaces=[workspace]))).spend_limits
        if workspace not in spend_limits:
            raise Unavailable("the router could not learn the workspace's limits")
        return spend_limits[workspace]

    async def _report(self, lines: Sequence[TallyLine]) -> None:
        asked_at, homes = time.monotonic(), {owning_workspace(str(line.key[0])) for line in lines}
        try:
            answer = await self._ask(ReportRequest(lines=map(to_wire, lines), workspaces=homes))
        except RepasseError as error:
            self._failing_since = self._failing_since or asked_at
            if asked_at > max(self._failing_since, self._warned_at) + _WARN_SECONDS:
                self._warned_at = asked_at
                log.warning("cannot report to the ledger; check REPASSE_ROUTER_ADDRESS: %s", error.message)
            raise
        self._failing_since = None
        self.capped_at |= {
            home: asked_at for home, spend_limits in answer.spend_limits.items() if is_spent(spend_limits)
        }

    async def _ask(self, request: ReportRequest) -> ReportResponse:
        return await self._peers.ledger.Report(request, timeout=_REPORT_SECONDS)


class RunUsage:
    """What one run, transcription or batch of embeddings spends."""

    def __init__(self, meter: Meter, workspace: str, agent: str, spend_limits: SpendLimits) -> None:
        self.meter, self.agent = meter, agent
        self.workspace, self.home = workspace[:_NAME_CHARS], owning_workspace(workspace)[:_NAME_CHARS]
        self.zone = ZoneInfo(spend_limits.time_zone or agents.TIME_ZONE)
        self.has_cap = spend_limits.HasField("left_nanos")
        # The workspace's other work on this replica uses the same allowance up.
        self._ceiling, self._opened_at = meter.spent[self.home] + spend_limits.left_nanos, time.monotonic()
        self._grown: dict[str, TallyLine] = {}
        self.untold_nanos = 0

    def check(self) -> None:
        meter = self.meter
        if self.has_cap and meter.spent[self.home] >= self._ceiling:
            raise CapReached
        if meter.capped_at.get(self.home, -1) > self._opened_at:
            raise CapReached

    def add(self, key: Key, counts: Counts) -> None:
        line = self.meter.tally.add(key, *counts)
        self._grown[line.id] = line

    def take_micros(self) -> int:
        """What has been spent since the last time. A fraction of a micro is passed on."""
        micros = round(self.untold_nanos / NANOS_IN_A_MICRO)
        self.untold_nanos -= micros * NANOS_IN_A_MICRO
        return micros

    def take(self) -> list[LedgerLine]:
        """The lines that have grown since the last time."""
        lines, self._grown = self._grown, {}
        return [to_wire(line) for line in lines.values()]


class ModelUsage:
    """What one run spends on one model."""

    def __init__(self, run_usage: RunUsage, model: str, price: Price | None, work: Work) -> None:
        self.run_usage, self.price, self.work = run_usage, price, work
        self.model, self.provider = model, model.partition("/")[0].lower()

    def start_request(self) -> "RequestUsage":
        """Comes before each request. Raises CapReached."""
        self.run_usage.check()
        return RequestUsage(self)


class RequestUsage:
    """One request."""

    def __init__(self, model_usage: ModelUsage) -> None:
        self._model_usage, self._now = model_usage, now_at(model_usage.run_usage.zone)
        self._day = self._now.date().isoformat()
        self._key = model_usage.run_usage.workspace, self._day, model_usage.run_usage.agent, model_usage.model
        self._is_sent = False

    def sent(self) -> None:
        """From here it counts, whatever becomes of it."""
        model_usage, was_sent, self._is_sent = self._model_usage, self._is_sent, True
        if not was_sent:
            model_usage.run_usage.add(self._key, Counts(model_calls=1, unpriced_calls=int(model_usage.price is None)))
            if model_usage.price is None:
                _UNPRICED.labels(model_usage.provider).inc()

    def used(self, usage: Usage, seconds: float | None = None) -> bool:
        """Whether the provider has reported enough. `seconds` is the length of a transcription's audio."""
        self.sent()
        cost = self._cost_of(usage, seconds)
        reported = cost is not None if self._model_usage.price else any(usage) or bool(seconds)
        saved = 0
        if cost is not None and (usage.cached_input or usage.cache_write):
            saved = (self._cost_of(usage._replace(cached_input=0, cache_write=0), seconds) or 0) - cost
        self._charge(Counts(cost or 0, 0, 0, int(reported), *usage[:4], max(saved, 0), max(-saved, 0)))
        return reported

    def estimated(self, usage: Usage, seconds: float | None) -> None:
        """The provider bills such a request too, so it has a cost. It stays unreported, and has no tokens."""
        if self._is_sent and (cost := self._cost_of(usage, seconds)):
            self._charge(Counts(cost))

    def _cost_of(self, usage: Usage, seconds: float | None) -> int | None:
        if (price := self._model_usage.price) and seconds is not None:
            return price.of_audio(usage, seconds, self._now)
        return price.of_text(usage, self._now) if price and (any(usage) or price is FREE) else None

    def _charge(self, counts: Counts) -> None:
        run_usage = self._model_usage.run_usage
        run_usage.add(self._key, counts)
        if cost := counts.cost_nanos:
            run_usage.add((run_usage.home, self._day[:7], "", ""), Counts(cost))
            run_usage.meter.spent[run_usage.home] += cost
            run_usage.untold_nanos += cost
            _dollars(self._model_usage.provider).inc(cost / 1e9)
