"""The routing section of `repasse report`."""

from repasse.v1 import routing_pb2 as pb
from repasse.v1.turn_pb2 import TransferReason

from .terminal import count, say, show_table

_STATES = {
    pb.LEARNING_STATE_DECIDING: "deciding",
    pb.LEARNING_STATE_FEW_EXAMPLES: "shadow: too few examples",
    pb.LEARNING_STATE_FEW_CHECKS: "shadow: too few checks",
    pb.LEARNING_STATE_LOW_AGREEMENT: "shadow: the model disagrees too often",
    pb.LEARNING_STATE_DRIFTED: "shadow: the model's choices changed",
    pb.LEARNING_STATE_NEEDS_BRIEF: "a task needs the model's brief",
}


def show_routing(report: pb.GetRoutingReportResponse) -> None:
    if not report.orchestrators:
        return
    total = report.total
    audited = f"; {total.agreement:.1%} agreement in {count(total.audits, 'audit')}" if total.audits else ""
    decisions = count(sum(each.count for each in total.decisions), "decision")
    say("\n", ("Routing", "bold"), f": {decisions}, {count(total.calls_saved, 'model call')} saved{audited}\n")
    reasons = [each.reason for each in total.decisions]
    rows = []
    for one in report.orchestrators:
        times = {each.reason: each.count for each in one.counts.decisions}
        rows.append((one.agent_id, one.agent_path, *(f"{times.get(reason, 0):,}" for reason in reasons)))
    names = (TransferReason.Name(reason).removeprefix("TRANSFER_REASON_").capitalize() for reason in reasons)
    show_table(("Root", "Orchestrator", *names), rows)
    for one in report.orchestrators:
        if one.HasField("learning"):
            say("\n", (one.agent_path, "bold"), f" learns, and must agree {one.learning.required_agreement:.1%}\n")
            show_table(("Child", "Now", "Examples", "Agreement", "Audited"), map(_cells, one.learning.children))


def _cells(child: pb.ChildLearning) -> tuple[str, ...]:
    agreement = f"{child.agreement:.1%} of {child.checks:,}" if child.HasField("agreement") else ""
    audited = f"{child.audit_rate:.0%}" if child.state == pb.LEARNING_STATE_DECIDING else ""
    return child.name, _STATES.get(child.state, "shadow"), f"{child.examples:,}", agreement, audited
