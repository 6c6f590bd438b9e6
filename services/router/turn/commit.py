"""Step 4, for a turn with CRM changes. Fixes its outcome, and has the CRM apply them. Both are safe to repeat."""

from functools import partial

from repasse.internal.v1.crm_pb2 import ApplyChangesResponse
from repasse.internal.v1.router_pb2 import Ending
from repasse.v1 import turn_pb2 as pb

from ...runtime.retry import while_unavailable
from ...runtime.rpc.peers import Peers
from ..rules.state import State
from ..storage.changes import Change
from .claim import Claim


def commit(claim: Claim, ending: Ending, lease: int, change: Change) -> State:
    """From here on, whichever replica holds the lease finishes the turn with this ending."""
    state = change.state
    if state.ending is None:
        mark_answered(claim, ending, state)
        state.ending = ending.SerializeToString()
    state.lease_until = state.now + lease
    return state


def mark_answered(claim: Claim, ending: Ending, state: State) -> None:
    state.mark_answered(state.turn_through, len(claim.pending))
    if state.turn_follows_up and ending.HasField("record"):
        state.followed_up_move = ending.record.last_move


async def apply_changes(peers: Peers, ending: Ending, retry_seconds: float) -> None:
    """Brings the ending up to date with what the CRM made of its changes."""
    applied = await while_unavailable(partial(peers.crm_internal.ApplyChanges, ending.changes), retry_seconds)
    ending.record.CopyFrom(applied.record)
    changes, trail = ending.changes.changes, ending.turn.trail
    for index, why in sorted(applied.skipped.items()):
        trail.add(agent=changes[index].actor.name, remark=pb.Remark(kind=pb.REMARK_KIND_CHANGE_SKIPPED, detail=why))
    if ending.changes.only_if_unmoved and _was_overtaken(ending, applied):
        ending.turn.ClearField("replies")
        ending.turn.ClearField("outputs")
        ending.turn.handed_to_human = False
        ending.ClearField("notices")


def _was_overtaken(ending: Ending, applied: ApplyChangesResponse) -> bool:
    moves = [index for index, change in enumerate(ending.changes.changes) if change.HasField("move_deal")]
    return moves[0] in applied.skipped if moves else applied.record.last_move != ending.changes.last_move
