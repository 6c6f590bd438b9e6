"""The steps of an approval's life. Each is one change to its conversation."""

import copy
from collections.abc import Iterable, Iterator

from repasse.internal.v1.executor_pb2 import WaitingCall
from repasse.v1 import turn_pb2 as pb
from repasse.v1.router_pb2 import WAITING_REASON_APPROVAL, DecideApprovalRequest

from ...runtime.auth import Caller
from ...runtime.errors import FailedPrecondition, NotFound
from ...runtime.ids import new_id
from ...runtime.times import SECOND
from ..conversations.changes import Change
from ..follow_ups import schedule
from ..queue import rules as queue
from . import rules

CALL_JOB, EXPIRY_JOB = "approved_call", "approval_expiry"
_WITHIN = 86_400 * SECOND


def add(change: Change, asked: Iterable[WaitingCall]) -> Iterator[pb.Approval]:
    """A call is not asked for twice while it is open, or before the contact has heard its outcome."""
    state, untold = change.state, rules.untold_in(change.state)
    for call in map(copy.deepcopy, asked):
        approval, within = call.approval, call.within.ToMicroseconds() or _WITHIN
        open_ones = (one.approval for one in rules.calls_in(state) if rules.is_open(one) or one.approval.id in untold)
        if same := next(
            (one for one in open_ones if (one.tool, one.arguments) == (approval.tool, approval.arguments)), None
        ):
            yield same
            continue
        approval.id, approval.conversation_id = f"{new_id('approval')}@{state.id}", state.id
        approval.create_time.FromMicroseconds(state.now)
        approval.expire_time.FromMicroseconds(state.now + within)
        _enter(change, call, pb.APPROVAL_STATE_PENDING)
        change.add_job(EXPIRY_JOB, approval.id, wait=within)
        queue.join(state, WAITING_REASON_APPROVAL)
        yield approval


def find(change: Change, id_: str) -> WaitingCall:
    if found := next((call for call in rules.calls_in(change.state) if call.approval.id == id_), None):
        return found
    raise not_found(id_)


def not_found(id_: str) -> NotFound:
    return NotFound(f"there is no approval {id_[:200]!r}", reason="APPROVAL_NOT_FOUND")


def decide(change: Change, request: DecideApprovalRequest, caller: Caller) -> pb.Approval:
    approval = (call := find(change, request.id)).approval
    is_pending = approval.state == pb.APPROVAL_STATE_PENDING
    if approval.state == pb.APPROVAL_STATE_EXPIRED or (
        is_pending and approval.expire_time.ToMicroseconds() <= change.state.now
    ):
        raise FailedPrecondition("its time has run out, which is a no", reason="APPROVAL_EXPIRED")
    if not is_pending:
        was_approved = approval.state != pb.APPROVAL_STATE_REFUSED
        if (was_approved, approval.note, call.key_id) == (request.approve, request.note, caller.key_id):
            return approval
        why = f"{approval.decided_by or 'the operator'} has already {'approved' if was_approved else 'refused'} it"
        raise FailedPrecondition(why, reason="ALREADY_DECIDED")
    approval.decided_by, approval.note, call.key_id = caller.name, request.note, caller.key_id
    if request.approve:
        _enter(change, call, pb.APPROVAL_STATE_APPROVED)
        change.add_job(CALL_JOB, approval.id)
    else:
        end(change, call, pb.APPROVAL_STATE_REFUSED)
    return approval


def end(change: Change, call: WaitingCall, outcome: pb.ApprovalState.ValueType, answer: str = "") -> None:
    call.ClearField("run")
    call.approval.state, call.answer = outcome, answer
    told = f"Tell the contact how the call to {call.approval.tool} ended. {rules.outcome_of(call.approval)}"
    schedule.ask_for_an_answer(change.state, told, call.approval.id)
    _enter(change, call, outcome)


def _enter(change: Change, call: WaitingCall, new: pb.ApprovalState.ValueType) -> None:
    call.approval.state, state = new, change.state
    rules.save(state, call)
    if state.queue_reason == WAITING_REASON_APPROVAL and not state.approval_at:
        queue.leave(state)
    word = pb.ApprovalState.Name(new).removeprefix("APPROVAL_STATE_").lower()
    change.emit("approval.updated", approval_id=call.approval.id, tool=call.approval.tool, state=word)
