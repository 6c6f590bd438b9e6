"""Step 2. Takes a conversation's turn: a new one, one whose lease has expired, or one that waited for a model."""

from dataclasses import dataclass, replace

from repasse.internal.v1.crm_pb2 import ContactRecord
from repasse.v1.config_pb2 import Version
from repasse.v1.router_pb2 import (
    NOTICE_KIND_BOT_CAP,
    PAUSE_REASON_BOT_CAP,
    WAITING_REASON_CAPPED,
    Notice,
    ScheduledFollowUp,
)
from repasse.v1.workspace_pb2 import Agent

from ...runtime.database import Database
from ...runtime.ids import new_id
from ...runtime.times import SECOND
from ...team import agents
from ...team.names import root_with_id
from .. import metrics
from ..conversations import messages
from ..conversations import storage as conversations
from ..conversations.changes import Change
from ..conversations.messages import Pending
from ..conversations.state import State
from ..follow_ups import schedule
from ..follow_ups.turn_steps import may_start
from ..queue import rules as queue

MESSAGES_PER_TURN = 40
MAX_EXPIRED_LEASES = 10


@dataclass(frozen=True)
class Claim:
    state: State
    """The conversation when it was claimed. Its fence is the token that every later write must show."""
    turn_id: str
    pending: list[Pending]
    restarted: bool = False
    awaited: bool = False
    """Whether a call waits for this turn, or for one behind it."""
    record: ContactRecord | None = None
    """The contact's, if it is known already."""

    @property
    def scheduled(self) -> ScheduledFollowUp | None:
        """The dated follow-up that the turn is for, if it is for one."""
        return schedule.due(self.state, self.state.turn_through) if self.state.turn_follows_up else None

    def holds(self, state: State) -> bool:
        return state.fence == self.state.fence


async def claim_due(database: Database, conversation_id: str, current: Version, lease: int) -> Claim | State | None:
    """A claim, or else the conversation's state, in which there is nothing to take now."""
    async with database.transaction() as transaction:
        state = await conversations.get(transaction, conversation_id, lock=True)
        if state is None or state.due_at is None or state.due_at > state.now:
            return state
        through = state.turn_through if state.turn_id else state.clock
        pending = await messages.pending(transaction, state, through, MESSAGES_PER_TURN)
        change = Change(state)
        claim: Claim | None
        if state.turn_id:
            # A turn that comes back from waiting for a model has used no lease yet.
            restarted = state.awaited_model is None or state.turn_claims > 0
            metrics.RESTARTS.inc(restarted)
            change.state.claim(lease)
            claim = Claim(change.state, state.turn_id, pending, restarted, _any_awaited(pending))
        else:
            claim = start_turn(change, current, pending, lease)
        if claim and not claim.awaited and state.pending > len(pending):
            claim = replace(claim, awaited=await messages.any_awaited(transaction, state))
        await change.write(transaction)
        return claim or change.state


def start_turn(
    change: Change, current: Version, pending: list[Pending], lease: int, record: ContactRecord | None = None
) -> Claim | None:
    """Claims a new turn for these messages or, with none, for a follow-up."""
    state, turn_id = change.state, new_id("turn")
    root = root_with_id(current, state.agent_id)
    turns, seconds = agents.bot_cap(root or Agent())
    if not state.pending:
        if not may_start(change, current):
            return None
    elif state.exceeds_cap(turns, int(seconds * SECOND)):
        change.pause(PAUSE_REASON_BOT_CAP)
        queue.join(state, WAITING_REASON_CAPPED)
        change.notify(Notice(kind=NOTICE_KIND_BOT_CAP, detail=f"more than {turns} turns in {seconds:g}s"))
        return None
    state.start_turn(turn_id, current.number, [message.sequence for message in pending])
    state.claim(lease)
    return Claim(state, turn_id, pending, awaited=_any_awaited(pending), record=record)


def _any_awaited(pending: list[Pending]) -> bool:
    return not all(message.to_outbox for message in pending)
