"""Step 4, for a turn with CRM changes. Fixes its outcome, and has the CRM apply them. Both are safe to repeat."""

import asyncio
import logging
from functools import partial

from repasse.internal.v1.crm_pb2 import ApplyChangesResponse
from repasse.internal.v1.router_pb2 import TurnResult
from repasse.v1 import turn_pb2 as pb
from repasse.v1.router_pb2 import NOTICE_KIND_CHANGES_REFUSED, NOTICE_KIND_FOLLOW_UP_MISSED

from ...runtime.errors import RepasseError, Unauthenticated, Unavailable
from ...runtime.retry import while_unavailable
from ...runtime.rpc.peers import Peers
from ..conversations.changes import Change
from ..conversations.state import State
from ..follow_ups.turn_steps import mark_done
from ..queue.rules import MISSED_FOR_AN_OPT_OUT
from .claim import MAX_EXPIRED_LEASES, Claim

log = logging.getLogger(__name__)

_WAITS_BEFORE_EACH_TRY = 0, 0.5, 1.5


def commit(claim: Claim, turn_result: TurnResult, lease: int, change: Change) -> State:
    """From here on, whichever replica holds the lease finishes the turn with this result."""
    state = change.state
    if state.turn_result is None:
        mark_answered(claim, turn_result, state)
        state.turn_result = turn_result.SerializeToString()
    state.lease_until = state.now + lease
    return state


def mark_answered(claim: Claim, turn_result: TurnResult, state: State) -> None:
    state.mark_answered(state.turn_through, len(claim.pending))
    mark_done(turn_result, state)


async def apply_changes(peers: Peers, claim: Claim, turn_result: TurnResult, retry_seconds: float) -> None:
    """Brings the result up to date with what the CRM made of its changes. An unreachable CRM is waited for."""
    if isinstance(applied := await _ask_crm(peers, claim, turn_result, retry_seconds), str):
        _go_on_without_changes(turn_result, applied)
        return
    turn_result.record.CopyFrom(applied.record)
    changes, trail = turn_result.changes.changes, turn_result.turn.trail
    for index, why in sorted(applied.skipped.items()):
        remark = pb.Remark(kind=pb.REMARK_KIND_CHANGE_SKIPPED, detail=why)
        if changes[index].HasField("move_deal") and _was_moved_by_another(turn_result, applied):
            remark.cause.kind = pb.CAUSE_KIND_MOVE_OVERTAKEN
        trail.add(agent=changes[index].actor.name, remark=remark)
    # An agent that opts the contact out in this very turn may still say so.
    opted_out = applied.record.opted_out and not any(change.opt_out for change in changes)
    if (turn_result.proactive and opted_out) or (
        turn_result.changes.only_if_unmoved and _was_overtaken(turn_result, applied)
    ):
        missed = next((one for one in turn_result.notices if one.kind == NOTICE_KIND_FOLLOW_UP_MISSED), None)
        subject = missed.detail if missed else "\n".join(reply.text for reply in turn_result.turn.replies)
        turn_result.ClearField("follow_ups")
        turn_result.turn.ClearField("held_reply")
        turn_result.turn.ClearField("replies")
        turn_result.turn.ClearField("outputs")
        turn_result.turn.handed_to_human = False
        turn_result.ClearField("notices")
        if turn_result.scheduled_id:
            turn_result.notices.add(kind=NOTICE_KIND_FOLLOW_UP_MISSED, detail=subject, cause=MISSED_FOR_AN_OPT_OUT)


async def _ask_crm(
    peers: Peers, claim: Claim, turn_result: TurnResult, retry_seconds: float
) -> ApplyChangesResponse | str:
    """The CRM's response, or why it will give none."""
    if claim.state.turn_claims > MAX_EXPIRED_LEASES:
        return f"{MAX_EXPIRED_LEASES} leases expired on them"
    for wait in _WAITS_BEFORE_EACH_TRY:
        if wait:
            await asyncio.sleep(wait)
        try:
            return await while_unavailable(partial(peers.crm_internal.ApplyChanges, turn_result.changes), retry_seconds)
        except RepasseError as error:
            # A token that is being changed will be taken again, so that refusal gets all of the turn's leases.
            if isinstance(error, Unavailable | Unauthenticated) or error.reason == "CONTACT_NOT_FOUND":
                raise
            refusal = error.message
    return refusal


def _go_on_without_changes(turn_result: TurnResult, why: str) -> None:
    log.error("the CRM did not take the turn's changes")
    kinds = ", ".join(dict.fromkeys(change.WhichOneof("kind") or "" for change in turn_result.changes.changes))
    detail = f"the CRM did not take the turn's changes ({kinds}): {why}"
    turn_result.turn.trail.add(remark=pb.Remark(kind=pb.REMARK_KIND_CHANGE_SKIPPED, detail=detail))
    turn_result.notices.add(kind=NOTICE_KIND_CHANGES_REFUSED, detail=detail)


def _was_overtaken(turn_result: TurnResult, applied: ApplyChangesResponse) -> bool:
    moves = _moves_in(turn_result)
    return moves[0] in applied.skipped if moves else _was_moved_by_another(turn_result, applied)


def _was_moved_by_another(turn_result: TurnResult, applied: ApplyChangesResponse) -> bool:
    has_moved = applied.record.deal.move_time.ToMicroseconds() != turn_result.changes.last_move
    return has_moved and all(index in applied.skipped for index in _moves_in(turn_result))


def _moves_in(turn_result: TurnResult) -> list[int]:
    return [index for index, change in enumerate(turn_result.changes.changes) if change.HasField("move_deal")]
