"""`GetUsage`: the ledger's lines, added up for a period."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime

from google.protobuf.timestamp_pb2 import Timestamp

from repasse.internal.v1.executor_pb2 import ReadMeterRequest
from repasse.v1.config_pb2 import Workspace
from repasse.v1.usage_pb2 import GetUsageRequest, GetUsageResponse, UsageTotal

from ...runtime.database import Database
from ...runtime.errors import InvalidArgument, NotFound, RepasseError
from ...runtime.rpc.peers import Peers
from ...runtime.workspaces import owning_workspace, sandbox_of, with_sandbox
from ...team.spending import NANOS_IN_A_MICRO, Counts
from . import storage
from .ledger import Ledger

MAX_ROWS = 20_000
_EXECUTOR_SECONDS = 1
_YEAR_9999 = 253_370_764_800


def days_of(request: GetUsageRequest, now: datetime) -> tuple[date, date]:
    """The first and the last day that the period touches, in the time zone of `now`."""
    start, end = (_nanoseconds(request, field) for field in ("start_time", "end_time"))
    if start is not None and end is not None and end <= start:
        raise InvalidArgument.at("end_time", "must be after start_time")
    last = (now if end is None else datetime.fromtimestamp((end - 1) // 10**9, now.tzinfo)).date()
    first = last.replace(day=1) if start is None else datetime.fromtimestamp(start // 10**9, now.tzinfo).date()
    return first, max(first, last)


def _nanoseconds(request: GetUsageRequest, field: str) -> int | None:
    if not request.HasField(field):  # type: ignore[arg-type]
        return None
    time: Timestamp = getattr(request, field)
    if not (0 <= time.seconds < _YEAR_9999 and 0 <= time.nanos < 10**9):
        raise InvalidArgument.at(field, "is not a time between 1970 and 9999; is it in milliseconds?")
    return time.ToNanoseconds()


def _micros(nanos: int) -> int:
    return (nanos + NANOS_IN_A_MICRO // 2) // NANOS_IN_A_MICRO


@dataclass(frozen=True)
class UsageRpcs:
    database: Database
    peers: Peers
    ledger: Ledger

    async def GetUsage(self, request: GetUsageRequest) -> GetUsageResponse:
        home = owning_workspace(request.workspace)
        # Whoever has just changed a limit or the currency expects to see it.
        try:
            workspace = await self.peers.versions.workspace(home, fresh=True)
        except NotFound:
            # A deleted workspace may still have to be billed.
            if not await storage.has_lines(self.database, with_sandbox(home)):
                raise
            workspace = Workspace()
        budget = await self.ledger.budget(home)
        first, last = days_of(request, budget.now)
        # With one executor, this leaves out nothing, not even a call that was cut off an instant ago.
        with suppress(RepasseError):
            self.ledger.take(
                (await self.peers.executor.ReadMeter(ReadMeterRequest(workspace=home), timeout=_EXECUTOR_SECONDS)).lines
            )
        await self.ledger.tally.flush()
        rows = await storage.days(self.database, [request.workspace, sandbox_of(home)], first, last, MAX_ROWS + 1)
        if len(rows) > MAX_ROWS:
            raise InvalidArgument(
                f"the period has more than {MAX_ROWS:,} rows; ask for a shorter one", reason="PERIOD_TOO_LONG"
            )

        response = GetUsageResponse(
            limits=budget.limits,
            month_cost_micros=_micros(await self.ledger.spent(home, budget.month, fresh=True)),
            first_day=str(first),
            last_day=str(last),
        )
        nanos = saved = 0
        for day, agent, model, sandbox, counts in sorted(
            (day, agent, model, name != home, Counts(*totals)) for name, day, agent, model, *totals in rows
        ):
            # Each row passes its fraction of a micro on, so the rows add up to the true total.
            before, nanos = nanos, nanos + counts.cost_nanos
            saved_before, saved = saved, saved + counts.cache_discount_nanos - counts.cache_premium_nanos
            response.rows.add(
                day=day,
                agent=agent,
                model=model,
                sandbox=sandbox,
                model_calls=counts.model_calls,
                input_tokens=counts.input_tokens,
                output_tokens=counts.output_tokens,
                cached_input_tokens=counts.cached_input_tokens,
                cache_write_tokens=counts.cache_write_tokens,
                unpriced_calls=counts.unpriced_calls,
                unreported_calls=counts.model_calls - counts.reported_calls,
                cost_micros=_micros(nanos) - _micros(before),
                cache_savings_micros=_micros(saved) - _micros(saved_before),
            )
        sums = {name: sum(getattr(row, name) for row in response.rows) for name in UsageTotal.DESCRIPTOR.fields_by_name}
        response.total.CopyFrom(UsageTotal(**sums))
        if workspace.current_version:
            file = (await self.peers.versions.numbered(home, workspace.current_version)).file
            if file.HasField("currency"):
                response.currency.CopyFrom(file.currency)
        return response
