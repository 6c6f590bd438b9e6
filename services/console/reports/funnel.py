"""The funnel's report: arrivals, conversion and time in each stage, and what each source brought."""

from collections import Counter

from starlette.responses import Response

from repasse.v1 import sales_pb2 as pb
from repasse.v1.usage_pb2 import UsageTotal
from repasse.v1.workspace_pb2 import STAGE_KIND_OPEN, WorkspaceFile

from ...team.folding import fold
from ...team.money import amount_of
from ...translation import _
from .. import formats
from ..endpoints import RequestContext
from ..enums import enum_name
from ..sales import Money, funnels_in_use
from .cost import cost_of
from .periods import asked_period
from .tables import NOTHING, Cell, Heading, Table, answer, count, share, text


async def show(context: RequestContext) -> Response:
    period, funnels = asked_period(context), await funnels_in_use(context)
    funnel = min(funnels, key=lambda funnel: fold(funnel.name) != fold(context.text("funnel")), default=None)
    report = pb.GetFunnelReportResponse()
    if funnel:
        start, end = period.times(context)
        request = pb.GetFunnelReportRequest(
            workspace=context.workspace, funnel=funnel.name, start_time=start, end_time=end
        )
        report = await context.api.crm.GetFunnelReport(request)
    money = Money(context.outline)
    tables = {"stages": _stages(report), "sources": _sources(report), "revenue": _revenue(report, money)}
    costs = [_cost(micros, report, context.outline) for micros in (report.cost_per_win_micros, report.cost_micros)]
    return answer(
        context, "reports/funnel.html", period, tables, funnels=funnels, report=report, money=money, costs=costs
    )


def _cost(micros: int, report: pb.GetFunnelReportResponse, file: WorkspaceFile) -> str:
    unpriced = report.unpriced_calls
    return cost_of(UsageTotal(cost_micros=micros, model_calls=unpriced, unpriced_calls=unpriced), file).shown


def _stages(report: pb.GetFunnelReportResponse) -> Table:
    def row(stage: pb.StageReport) -> list[Cell]:
        went_on = share(stage.conversion) if stage.arrivals and stage.kind <= STAGE_KIND_OPEN else NOTHING
        stay = Cell(formats.stay(stage.time_in_stage), round(stage.time_in_stage.seconds / 3600, 2))
        return [text(stage.stage), count(stage.arrivals), went_on, stay if stage.HasField("time_in_stage") else NOTHING]

    headings = [Heading(_("Stage")), Heading(_("Arrivals")), Heading(_("Went on"), "%"), Heading(_("Mean stay"), "h")]
    arrivals, kinds = [each.arrivals for each in report.stages], [enum_name(each, "kind") for each in report.stages]
    return Table(_("Deals by stage"), headings, [row(stage) for stage in report.stages], arrivals, kinds)


def _sources(report: pb.GetFunnelReportResponse) -> Table:
    rows = [[name, count(each.opened), count(each.won)] for name, each in _named_sources(report)]
    headings = [Heading(_("Source")), Heading(_("New deals")), Heading(_("Deals won"))]
    return Table(_("Where contacts came from"), headings, rows, [each.opened for each in report.sources])


def _revenue(report: pb.GetFunnelReportResponse, money: Money) -> Table:
    earning = sorted((pair for pair in _named_sources(report) if pair[1].won), key=lambda pair: -pair[1].revenue_cents)
    rows = [
        [name, count(each.won), Cell(money.shown(each.revenue_cents), amount_of(each.revenue_cents))]
        for name, each in earning
    ]
    headings = [Heading(_("Source")), Heading(_("Deals won")), Heading(_("Revenue"), money.code)]
    return Table(_("Revenue by source"), headings, rows, [each.revenue_cents for _name, each in earning])


def _named_sources(report: pb.GetFunnelReportResponse) -> list[tuple[Cell, pb.SourceReport]]:
    """Ads often share a headline, and then each has its id too."""
    titles = Counter(fold(each.title) for each in report.sources)

    def name_of(source: pb.SourceReport) -> str:
        if source.title and titles[fold(source.title)] > 1:
            return f"{source.title} ({source.id or source.kind})"
        return source.title or source.id or source.kind or _("No known source")

    return [(text(name_of(each)), each) for each in report.sources]
