"""What decides who answers, the model calls that rules and learning save, and where learning stands."""

import asyncio

from starlette.responses import Response

from repasse.v1 import routing_pb2 as pb
from repasse.v1 import turn_pb2 as turn
from repasse.v1.usage_pb2 import GetUsageResponse

from ...translation import N_, _
from ..endpoints import RequestContext
from .cost import totals_by, usage_in
from .periods import Period, asked_period
from .tables import NOTHING, Heading, Table, answer, count, share, text

# Those that need no model come first.
REASONS = {
    turn.TRANSFER_REASON_STAGE: N_("The deal's stage"),
    turn.TRANSFER_REASON_KEYWORD: N_("A keyword"),
    turn.TRANSFER_REASON_LEARNED: N_("What was learned"),
    turn.TRANSFER_REASON_MODEL: N_("The model"),
    turn.TRANSFER_REASON_CORRECTION: N_("The model, after a correction"),
    turn.TRANSFER_REASON_FALLBACK: N_("The fallback"),
}
STATES = {
    pb.LEARNING_STATE_UNSPECIFIED: N_("Unknown"),
    pb.LEARNING_STATE_DECIDING: N_("Decides when it is sure"),
    pb.LEARNING_STATE_FEW_EXAMPLES: N_("Gathering examples"),
    pb.LEARNING_STATE_FEW_CHECKS: N_("Being checked by the model"),
    pb.LEARNING_STATE_LOW_AGREEMENT: N_("Disagrees with the model too often"),
    pb.LEARNING_STATE_DRIFTED: N_("Learning again, since the choices changed"),
    pb.LEARNING_STATE_NEEDS_BRIEF: N_("A task, which only the model can brief"),
}


async def show(context: RequestContext) -> Response:
    period = asked_period(context)
    report, usage = await asyncio.gather(report_in(context, period), usage_in(context, period))
    counts = {each.reason: each.count for each in report.total.decisions}
    slices = [(place, _(REASONS[reason]), counts[reason]) for place, reason in enumerate(REASONS) if counts.get(reason)]
    decisions = _decisions(report.total)
    headings = [Heading(_("Decided by")), Heading(_("Decisions")), Heading(_("Share"), "%")]
    rows = [[text(label), count(amount), share(amount, decisions)] for _place, label, amount in slices]
    learners = {f"learning{at}": each for at, each in enumerate(report.orchestrators) if each.HasField("learning")}
    tables = {
        "reasons": Table(_("What decided who answers"), headings, rows),
        "orchestrators": _orchestrators(report),
        **{name: _learning(each) for name, each in learners.items()},
    }
    return answer(
        context,
        "reports/routing.html",
        period,
        tables,
        total=report.total,
        decisions=decisions,
        slices=slices,
        learners=learners,
        state_of=_state_of,
        saved_micros=_saved_micros(report, usage),
    )


async def report_in(context: RequestContext, period: Period) -> pb.GetRoutingReportResponse:
    if not context.outline.agents:
        return pb.GetRoutingReportResponse()
    start, end = period.times(context)
    request = pb.GetRoutingReportRequest(workspace=context.workspace, start_time=start, end_time=end)
    return await context.api.router.GetRoutingReport(request)


def _decisions(counts: pb.RoutingCounts) -> int:
    return sum(each.count for each in counts.decisions)


def name_of(agent: pb.OrchestratorReport | pb.ReplyCounts) -> str:
    return agent.agent_path.replace("/", " \u203a ")


def _state_of(learning: pb.Learning | pb.ChildLearning) -> str:
    return _(STATES.get(learning.state, STATES[pb.LEARNING_STATE_UNSPECIFIED]))


def _orchestrators(report: pb.GetRoutingReportResponse) -> Table:
    headings = [
        Heading(_("Agent")),
        Heading(_("Decisions")),
        Heading(_("Calls saved")),
        Heading(_("With no model"), "%"),
    ]
    counted = [(name_of(each), _decisions(each.counts), each.counts.calls_saved) for each in report.orchestrators]
    rows = [[text(name), count(made), count(saved), share(saved, made)] for name, made, saved in counted]
    return Table(_("Decisions by agent"), headings, rows, [made for _name, made, _saved in counted])


def _learning(orchestrator: pb.OrchestratorReport) -> Table:
    headings = [Heading(_("Sub-agent")), Heading(_("Examples")), Heading(_("Checks"))]
    headings += Heading(_("Agreement"), "%"), Heading(_("Sent to the model"), "%"), Heading(_("Where it stands"))
    rows = [
        [
            *(text(child.name), count(child.examples), count(child.checks)),
            share(child.agreement) if child.HasField("agreement") else NOTHING,
            *(share(child.audit_rate), text(_state_of(child))),
        ]
        for child in orchestrator.learning.children
    ]
    return Table(_("What %(name)s has learned", name=name_of(orchestrator)), headings, rows)


def _saved_micros(report: pb.GetRoutingReportResponse, usage: GetUsageResponse) -> int:
    """Each saved call at the mean cost of those that its orchestrator did make. One that made none adds nothing."""
    spent = totals_by((row for row in usage.rows if not row.sandbox), lambda row: row.agent)
    saved = 0
    for each in report.orchestrators:
        own = spent[each.agent_path]
        if (priced := own.model_calls - own.unpriced_calls - own.unreported_calls) > 0:
            saved += each.counts.calls_saved * own.cost_micros // priced
    return saved
