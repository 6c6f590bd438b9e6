"""Taking a conversation's turn: a new one, or one whose lease has expired."""

from dataclasses import dataclass

from repasse.v1.config_pb2 import Version
from repasse.v1.router_pb2 import NOTICE_KIND_BOT_CAP, PAUSE_REASON_BOT_CAP, Notice
from repasse.v1.workspace_pb2 import Agent

from ...runtime.database import Database, Queries
from ...runtime.ids import new_id
from ...runtime.times import SECOND
from ...team import agents
from ...team.agents import find_root
from .. import metrics
from ..rules.follow_ups import follows_up
from ..rules.state import State
from ..storage import conversations, messages, pausing
from ..storage.messages import Pending

MESSAGES_PER_TURN = 40


@dataclass(frozen=True)
class Claim:
    state: State
    """The conversation when it was claimed. Its fence is the token that every later write must show."""
    turn_id: str
    pending: list[Pending]
    restarted: bool


async def claim(database: Database, conversation_id: str, current: Version, lease: int) -> Claim | State | None:
    """A claim, or else the conversation's state, in which there is nothing to take now."""
    async with database.transaction() as transaction:
        state = await conversations.lock(transaction, conversation_id)
        if state is None or state.due_at is None or state.due_at > state.now:
            return state
        restarted = state.turn_id is not None
        pending = await messages.pending(
            transaction, state, state.turn_through if restarted else state.clock, MESSAGES_PER_TURN
        )
        if restarted:
            metrics.RESTARTS.inc()
        elif await _may_start(transaction, state, find_root(current.file, state.agent_id)):
            state.start_turn(new_id("turn"), current.number, [message.sequence for message in pending])
        if state.turn_id:
            state.claim(lease)
        await conversations.save(transaction, state)
        return Claim(state, state.turn_id, pending, restarted) if state.turn_id else state


async def _may_start(transaction: Queries, state: State, root: Agent | None) -> bool:
    if not state.pending:
        state.follow_up_at = None
        return root is not None and follows_up(root, state)
    turns, seconds = agents.bot_cap(root or Agent())
    if not state.passes_cap(turns, int(seconds * SECOND)):
        return True
    await pausing.pause(transaction, state, PAUSE_REASON_BOT_CAP)
    notice = Notice(kind=NOTICE_KIND_BOT_CAP, detail=f"more than {turns} turns in {seconds:g}s")
    await pausing.notify(transaction, state, notice)
    return False
