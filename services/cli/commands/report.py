"""`repasse report`: how the funnels and the routing did over a period."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from repasse.v1.routing_pb2 import GetRoutingReportRequest, GetRoutingReportResponse
from repasse.v1.sales_pb2 import GetFunnelReportRequest, GetFunnelReportResponse, SourceReport, StageReport
from repasse.v1.workspace_pb2 import STAGE_KIND_OPEN

from ...client.sheets import Cell, write_csv
from ...runtime.errors import PermissionDenied
from ...team.agents import zone_of
from ...team.money import amount_of
from ..local import connect, outline_of
from ..money import sale_written, written
from ..options import AsCsv, FirstDay, LastDay, Month, Separator, Workspace, days_of
from ..routing import show_routing
from ..running import on_event_loop
from ..terminal import say, shortened, show_table

app = typer.Typer(add_completion=False)


@app.command()
@on_event_loop
async def report(
    workspace: Workspace,
    funnel: Annotated[
        str, typer.Option(metavar="NAME", show_default=False, help="Only this funnel. Default: each one.")
    ] = "",
    month: Month = None,
    first: FirstDay = None,
    last: LastDay = None,
    as_csv: AsCsv = False,
    separator: Separator = ",",
) -> None:
    """Report on the funnels and on routing.

    It shows arrivals, conversion and time in each stage, revenue by source, and routing. Days are the workspace's own.
    """
    days = days_of(month, first, last)
    async with connect() as client:
        file = await outline_of(client, workspace)
        zone = zone_of(file)
        start, end = _period(*days, zone)
        request = GetFunnelReportRequest(workspace=workspace)
        request.start_time.FromDatetime(start)
        request.end_time.FromDatetime(end)
        funnels = []
        for name in [funnel] if funnel else [one.name for one in file.funnels]:
            request.funnel = name
            funnels.append(await client.crm.GetFunnelReport(request))
        routing = GetRoutingReportResponse()
        # An attendant may read the funnels, and not how the team routes.
        with suppress(PermissionDenied):
            if file.agents and not (funnel or as_csv):
                routing = await client.router.GetRoutingReport(
                    GetRoutingReportRequest(
                        workspace=workspace, start_time=request.start_time, end_time=request.end_time
                    )
                )
    if as_csv:
        sys.stdout.buffer.write(write_csv(_sheet(funnels), separator=separator))
        return
    say((workspace, "bold"), f", from {start.date()} to {(end - timedelta(seconds=1)).date()}")
    for found in funnels:
        _show_funnel(found)
    if not funnels:
        say("It has no funnel; declare one under `funnels`.")
    show_routing(routing)


def _period(first: date | None, last: date | None, zone: ZoneInfo) -> tuple[datetime, datetime]:
    """By default it ends today, and starts with the month in which it ends."""
    last = last or max(datetime.now(zone).date(), first or date.min)
    start, end = first or last.replace(day=1), last + timedelta(days=1)
    return datetime.combine(start, time(), zone), datetime.combine(end, time(), zone)


def _show_funnel(found: GetFunnelReportResponse) -> None:
    say("\n", (found.funnel, "bold"), f": {found.opened:,} opened, {found.won:,} won, {found.lost:,} lost")
    money = [f"Revenue: {sale_written(found.revenue_cents, found.currency)}."] * bool(found.revenue_cents)
    if found.cost_per_win_micros:
        currency = found.currency if found.HasField("currency") else None
        money.append(f"Models cost {written(found.cost_per_win_micros, currency)} for each win.")
    say(" ".join(money), "\n" * bool(money))
    show_table(
        ("Stage", "Arrivals", "Conversion", "Time in stage"),
        (
            (stage.stage, f"{stage.arrivals:,}", f"{stage.conversion:.0%}" if _converts(stage) else "", _stay(stage))
            for stage in found.stages
        ),
    )
    if found.sources:
        say()
        show_table(
            ("Source", "Opened", "Won", "Revenue"),
            (
                (_name(one), f"{one.opened:,}", f"{one.won:,}", sale_written(one.revenue_cents, found.currency))
                for one in found.sources
            ),
        )


def _sheet(funnels: Sequence[GetFunnelReportResponse]) -> Iterator[Sequence[Cell]]:
    yield "funnel", "row", "name", "arrivals", "conversion", "hours_in_stage", "opened", "won", "lost", "revenue"
    for found in funnels:
        yield (
            found.funnel,
            "total",
            None,
            None,
            None,
            None,
            found.opened,
            found.won,
            found.lost,
            amount_of(found.revenue_cents),
        )
        for stage in found.stages:
            conversion = round(stage.conversion, 4) if _converts(stage) else None
            hours = round(stage.time_in_stage.ToSeconds() / 3_600, 2) if stage.HasField("time_in_stage") else None
            yield found.funnel, "stage", stage.stage, stage.arrivals, conversion, hours, None, None, None, None
        for source in found.sources:
            counts = source.opened, source.won, None, amount_of(source.revenue_cents)
            yield found.funnel, "source", _name(source), None, None, None, *counts


def _converts(stage: StageReport) -> bool:
    return stage.kind == STAGE_KIND_OPEN and stage.arrivals > 0


def _stay(stage: StageReport) -> str:
    if not stage.HasField("time_in_stage"):
        return ""
    hours, minutes = divmod(stage.time_in_stage.ToSeconds() // 60, 60)
    return f"{hours // 24}d {hours % 24}h" if hours >= 24 else f"{hours}h {minutes}m" if hours else f"{minutes}m"


def _name(source: SourceReport) -> str:
    return " ".join(filter(None, (source.kind, source.id, shortened(source.title, 80)))) or "(none)"
