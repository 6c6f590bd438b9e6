"""The funnel's report: arrivals, conversion and time in each stage, and where the contacts came from."""

from starlette.responses import Response

from repasse.v1 import sales_pb2 as pb
from repasse.v1.workspace_pb2 import STAGE_KIND_OPEN

from ...team.folding import fold
from ...translation import _
from .. import formats
from ..endpoints import RequestContext
from ..enums import enum_name
from ..sales import funnels_in_use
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
    tables = {"stages": _stages(report), "sources": _sources(report)}
    return answer(context, "reports/funnel.html", period, tables, funnels=funnels, report=report)


def _stages(report: pb.GetFunnelReportResponse) -> Table:
    def row(stage: pb.StageReport) -> list[Cell]:
        went_on = share(stage.conversion) if stage.arrivals and stage.kind <= STAGE_KIND_OPEN else NOTHING
        seconds = stage.time_in_stage.seconds
        stay = Cell(formats.span(stage.time_in_stage) if seconds >= 120 else "< 2 min", round(seconds / 3600, 2))
        return [text(stage.stage), count(stage.arrivals), went_on, stay if stage.HasField("time_in_stage") else NOTHING]

    headings = [Heading(_("Stage")), Heading(_("Arrivals")), Heading(_("Went on"), "%"), Heading(_("Mean stay"), "h")]
    arrivals, kinds = [each.arrivals for each in report.stages], [enum_name(each, "kind") for each in report.stages]
    return Table(_("Deals by stage"), headings, [row(stage) for stage in report.stages], arrivals, kinds)


def _sources(report: pb.GetFunnelReportResponse) -> Table:
    rows = [
        [text(each.title or each.id or each.kind or _("No known source")), count(each.opened), count(each.won)]
        for each in report.sources
    ]
    headings = [Heading(_("Source")), Heading(_("New deals")), Heading(_("Deals won"))]
    return Table(_("Where contacts came from"), headings, rows, [each.opened for each in report.sources])
