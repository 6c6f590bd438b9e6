"""What a turn's claim and release do for follow-ups. `proactive_turns.py` has what its answer does."""

from repasse.internal.v1.router_pb2 import TurnResult
from repasse.v1.config_pb2 import Version
from repasse.v1.router_pb2 import NOTICE_KIND_FOLLOW_UP_MISSED, Notice

from ...team.names import root_with_id
from ..conversations.changes import Change
from ..conversations.state import State
from ..queue import rules as queue
from . import schedule
from .rules import follows_up, next_follow_up


def put_off(until: int | None, change: Change) -> State:
    """Ends a follow-up's turn that turned out not to be due, leaving no record."""
    change.state.end_turn()
    if until is not None:
        change.state.expect_follow_up(until)
    return change.state


def plan_next(turn_result: TurnResult, version: Version, state: State, *, answered_messages: bool) -> None:
    root = root_with_id(version, state.agent_id)
    if root is None or not follows_up(root, state):
        return
    if turn_result.HasField("record"):
        if due := next_follow_up(version.file, root, turn_result.record, state):
            state.expect_follow_up(due)
    elif answered_messages or turn_result.scheduled_id:
        # The turn failed without learning the stage, so a follow-up's own turn looks it up.
        state.expect_follow_up(state.now)


def may_start(change: Change, version: Version) -> bool:
    """Whether a conversation that is due, with no message to answer, gets a turn for a follow-up."""
    state, root = change.state, root_with_id(version, change.state.agent_id)
    if not (scheduled := schedule.due(state, state.now)):
        state.follow_up_at = None
        return root is not None and follows_up(root, state)
    queue.end_old_pause(state, version)
    if not state.paused or scheduled.template:
        return True
    # Written after a hand-back, a reminder could come after what it reminds of.
    schedule.remove(state, scheduled.id)
    if scheduled.instruction:
        change.notify(
            Notice(kind=NOTICE_KIND_FOLLOW_UP_MISSED, detail=scheduled.instruction, cause=queue.MISSED_IN_A_PAUSE)
        )
    return False


def mark_done(turn_result: TurnResult, state: State) -> None:
    """At the commit, so that the follow-up is not written again."""
    if turn_result.scheduled_id:
        schedule.remove(state, turn_result.scheduled_id)
    elif state.turn_follows_up and turn_result.HasField("record"):
        state.followed_up_move = turn_result.record.deal.move_time.ToMicroseconds()
