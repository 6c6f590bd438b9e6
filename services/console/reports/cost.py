"""What the models cost: by day, agent and model, and this month against the cap."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal

from starlette.responses import Response

from repasse.v1 import usage_pb2 as pb
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...translation import _
from .. import formats
from ..endpoints import RequestContext
from .periods import Period, asked_period
from .tables import NOTHING, Cell, Heading, Table, answer, count, text

_MICROS = 1_000_000


async def show(context: RequestContext) -> Response:
    period, file = asked_period(context), context.outline
    usage, now = await usage_in(context, period), formats.now_in(file)
    by_day = totals_by(usage.rows, lambda row: row.day)
    days = [(Cell(formats.day(day, now), day.isoformat()), by_day[day.isoformat()]) for day in period.days]
    agents, models = _dearest(totals_by(usage.rows, _agent_of)), _dearest(totals_by(usage.rows, lambda row: row.model))
    tables = {
        "days": _table(_("Cost by day"), _("Day"), days, file),
        "agents": _table(_("Cost by agent"), _("Agent"), agents, file),
        "models": _table(_("Cost by model"), _("Model"), models, file),
    }
    return answer(
        context,
        "reports/cost.html",
        period,
        tables,
        usage=usage,
        total=cost_of(usage.total, file),
        days=days,
        ticks=ticks_up_to(max(total.cost_micros for _day, total in days), file.currency.per_dollar or 1),
        unpriced=[model.shown for model, total in models if total.unpriced_calls],
    )


async def usage_in(context: RequestContext, period: Period) -> pb.GetUsageResponse:
    start, end = period.times(context)
    return await context.api.router.GetUsage(
        pb.GetUsageRequest(workspace=context.workspace, start_time=start, end_time=end)
    )


def totals_by(rows: Iterable[pb.UsageRow], key: Callable[[pb.UsageRow], str]) -> defaultdict[str, pb.UsageTotal]:
    totals: defaultdict[str, pb.UsageTotal] = defaultdict(pb.UsageTotal)
    for row in rows:
        total = totals[key(row)]
        for name in (
            "model_calls",
            "input_tokens",
            "output_tokens",
            "cost_micros",
            "unpriced_calls",
            "unreported_calls",
        ):
            setattr(total, name, getattr(total, name) + getattr(row, name))
    return totals


def _agent_of(row: pb.UsageRow) -> str:
    if row.sandbox:
        return _("Playground")
    root, _slash, rest = row.agent.partition("/")
    if rest == "memory":
        return _("%(name)s (summaries)", name=root)
    return row.agent.replace("/", " \u203a ") or _("Transcriptions and documents")


def _dearest(totals: Mapping[str, pb.UsageTotal]) -> list[tuple[Cell, pb.UsageTotal]]:
    ordered = sorted(totals.items(), key=lambda each: (-each[1].cost_micros, -each[1].model_calls))
    return [(text(name), total) for name, total in ordered]


def _table(title: str, subject: str, totals: list[tuple[Cell, pb.UsageTotal]], file: WorkspaceFile) -> Table:
    headings = [
        Heading(subject),
        Heading(_("Cost"), file.currency.code or "USD"),
        Heading(_("Calls")),
        Heading(_("Tokens")),
    ]
    rows = [
        [name, cost_of(total, file), count(total.model_calls), count(total.input_tokens + total.output_tokens)]
        for name, total in totals
    ]
    if any(total.unpriced_calls for _name, total in totals):
        headings.append(Heading(_("Calls with no price")))
        for row, (_name, total) in zip(rows, totals, strict=True):
            row.append(count(total.unpriced_calls))
    return Table(title, headings, rows, [total.cost_micros for _name, total in totals])


def cost_of(total: pb.UsageTotal, file: WorkspaceFile) -> Cell:
    """What has no price is never shown as free."""
    if total.model_calls and not total.cost_micros and (total.unpriced_calls or total.unreported_calls):
        return Cell(_("No price"), None) if total.unpriced_calls else NOTHING
    amount = Decimal(total.cost_micros) * Decimal(str(file.currency.per_dollar or 1)) / _MICROS
    shown = formats.money(total.cost_micros, file)
    return Cell(f"≥ {shown}" if total.unpriced_calls else shown, round(amount, 6))


def ticks_up_to(max_micros: int, per_dollar: float) -> list[float]:
    """Up to five marks from 0, in millionths of a dollar, that are round in the workspace's currency."""
    most = max(max_micros * per_dollar / _MICROS, 0.02)
    power = 10 ** math.floor(math.log10(most / 4))
    step = next(size * power for size in (1, 2, 5, 10) if size * power * 4 >= most and size * power >= 0.01)
    return [mark * step * _MICROS / per_dollar for mark in range(math.ceil(most / step) + 1)]
