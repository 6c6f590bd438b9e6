"""A conversation's approvals, and what the agent is told when one ends."""

from repasse.internal.v1.executor_pb2 import WaitingCall
from repasse.internal.v1.router_pb2 import Approvals
from repasse.v1 import turn_pb2 as pb

from ..conversations.state import State

MAX_OPEN = 5
_MAX_ENDED = 10
_OPEN = pb.APPROVAL_STATE_PENDING, pb.APPROVAL_STATE_APPROVED
_OUTCOMES = {
    pb.APPROVAL_STATE_REFUSED: "A person refused it, so it was not done.",
    pb.APPROVAL_STATE_EXPIRED: "Nobody approved it in time, so it was not done.",
    pb.APPROVAL_STATE_DONE: "A person approved it, and it is done.",
    pb.APPROVAL_STATE_FAILED: "A person approved it, but the call failed.",
}


def calls_in(state: State) -> list[WaitingCall]:
    """Oldest first."""
    return list(Approvals.FromString(state.approvals).calls) if state.approvals else []


def pending_in(state: State) -> list[pb.Approval]:
    return [call.approval for call in calls_in(state) if call.approval.state == pb.APPROVAL_STATE_PENDING]


def is_open(call: WaitingCall) -> bool:
    return call.approval.state in _OPEN


def room_in(state: State) -> int:
    return MAX_OPEN - sum(map(is_open, calls_in(state)))


def save(state: State, *changed: WaitingCall) -> None:
    by_id = {call.approval.id: call for call in (*calls_in(state), *changed)}
    calls = sorted(by_id.values(), key=lambda call: call.approval.create_time.ToMicroseconds())
    forgotten = [call for call in calls if not is_open(call)][:-_MAX_ENDED]
    _write(state, [call for call in calls if call not in forgotten])


def forget_ended(state: State) -> None:
    _write(state, [call for call in calls_in(state) if is_open(call)])


def move(source: State, target: State) -> None:
    """For conversations that are merged."""
    if source.approvals:
        save(target, *calls_in(source))
        _write(source, [])


def conversation_of(approval_id: str) -> str:
    return approval_id.partition("@")[2]


def outcome_of(approval: pb.Approval, answer: str) -> str:
    """It is a source of facts, so it holds the arguments only if they were carried out."""
    was_done = approval.state == pb.APPROVAL_STATE_DONE
    lines = [
        f"Earlier you asked for approval of a call to {approval.tool}. {_OUTCOMES[approval.state]}",
        was_done and f"Its arguments: {approval.arguments}",
        answer and f"The tool answered: {answer}",
        approval.note and f"That person's note: {approval.note}",
        "Tell the contact the outcome. Do not make the call again.",
    ]
    return "\n".join(line for line in lines if line)


def _write(state: State, calls: list[WaitingCall]) -> None:
    state.approvals = Approvals(calls=calls).SerializeToString() or None
    state.approval_at = min((one.create_time.ToMicroseconds() for one in pending_in(state)), default=None)
