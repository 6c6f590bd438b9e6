"""A conversation's approvals, and what the agent is told when one ends."""

from dataclasses import replace

from repasse.internal.v1.executor_pb2 import ToolAnswer, WaitingCall
from repasse.internal.v1.router_pb2 import Approvals
from repasse.v1 import turn_pb2 as pb

from ...team import limits
from ..conversations.state import State
from ..follow_ups import schedule
from ..prompts.memory import Memory, OutsideCall

MAX_OPEN = 5
_MAX_ENDED = 10
_OPEN = pb.APPROVAL_STATE_PENDING, pb.APPROVAL_STATE_APPROVED
_OUTCOMES = {
    pb.APPROVAL_STATE_PENDING: "It still waits for a person's approval, so it is not done.",
    pb.APPROVAL_STATE_APPROVED: "A person approved it, and it is being done.",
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
    untold = untold_in(state)
    told = [call for call in calls if not is_open(call) and call.approval.id not in untold]
    for call in told:
        call.answer = call.answer[: limits.TRAIL_TEXT]
    forgotten = told[:-_MAX_ENDED]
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


def outcome_of(approval: pb.Approval) -> str:
    note = f" That person's note: {approval.note}" if approval.note else ""
    return f"{_OUTCOMES[approval.state]}{note}"


def answer_of(call: WaitingCall) -> ToolAnswer:
    """As a source of facts, which its arguments are only if they were carried out."""
    approval, was_done = call.approval, call.approval.state == pb.APPROVAL_STATE_DONE
    text = f"{approval.arguments}\n{call.answer}" if was_done else call.answer
    return ToolAnswer(tool=approval.tool, arguments=approval.arguments, text=text, failed=not was_done)


def recalled(state: State, memory: Memory) -> Memory:
    """With the conversation's approvals among the earlier calls."""
    if not (calls := calls_in(state)):
        return memory
    shown = list(memory.calls)
    for call in calls:
        approval, result = call.approval, f"{outcome_of(call.approval)} {call.answer}"[: limits.TRAIL_TEXT]
        step = pb.ToolCall(tool=approval.tool, arguments=approval.arguments[: limits.TRAIL_TEXT], result=result)
        shown.append(OutsideCall(approval.create_time.ToMicroseconds(), step))
    shown.sort(key=lambda call: call.ended_at)
    return replace(memory, calls=shown, answers=[*map(answer_of, calls), *memory.answers])


def untold_in(state: State) -> set[str]:
    """The ids of those that have ended, and whose outcome the contact has yet to hear."""
    return {follow_up.approval_id for follow_up in schedule.waiting(state)}


def _write(state: State, calls: list[WaitingCall]) -> None:
    state.approvals = Approvals(calls=calls).SerializeToString() or None
    state.approval_at = min((one.create_time.ToMicroseconds() for one in pending_in(state)), default=None)
