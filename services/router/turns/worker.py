"""Takes a turn from its claim to its release."""

import logging
import time
from collections.abc import Callable
from functools import partial

from repasse.internal.v1.router_pb2 import TurnResult
from repasse.v1.turn_pb2 import FailureReason, TurnStatus

from ...runtime.database import Database
from ...runtime.errors import NotFound
from ...runtime.retry import while_unavailable
from ...runtime.rpc.peers import Peers
from ...runtime.settings import Settings
from ...runtime.telemetry import logs, tracing
from ...runtime.times import SECOND
from .. import metrics
from ..agents.trail import Trail
from ..conversations import changes
from ..conversations.changes import Change, Value
from ..conversations.state import State
from ..deliveries.outbox import Outbox
from ..events.payloads import refusals_in
from ..follow_ups.turn_steps import put_off
from ..learning.decisions import Decisions
from ..learning.rules import RoutePredictor
from ..privacy import erasure
from ..usage.ledger import Ledger
from . import storage as turns
from .answer import Answerer, NotDue, Outage
from .attachments import Attachments
from .claim import Claim, claim_due
from .commit import apply_changes, commit
from .leases import Leases
from .outages import Outages
from .release import Released, park, release
from .waiters import Waiters

log = logging.getLogger(__name__)


class TurnWorker:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        peers: Peers,
        leases: Leases,
        waiters: Waiters,
        outbox: Outbox,
        outages: Outages,
        attachments: Attachments,
        ledger: Ledger,
        predictor: RoutePredictor,
        decisions: Decisions,
    ) -> None:
        self._database, self._peers = database, peers
        self._leases, self._waiters, self._outbox, self._outages = leases, waiters, outbox, outages
        self._retry_seconds = settings.turn_deadline_seconds
        self._answerer = Answerer(database, peers, ledger, attachments, predictor, settings)
        self._decisions = decisions
        self.lease = leases.microseconds

    async def take_turn(self, workspace: str, conversation_id: str) -> float | None:
        """Claims and runs the conversation's turn, if one is due."""
        version = await self._peers.versions.current(workspace)
        found = await claim_due(self._database, conversation_id, version, self.lease)
        return await self.run(found) if isinstance(found, Claim) else _seconds_to_next_turn(found)

    async def run(self, claim: Claim) -> float | None:
        """Ends quietly if the turn is lost to a pause, an erasure or another replica."""
        logs.turn_id.set(claim.turn_id)
        state, left = claim.state, None
        with (
            tracing.span("turn", turn_id=claim.turn_id),
            metrics.IN_FLIGHT.track_inprogress(),
            self._waiters.showing(state.id, state.turn_through) as show,
        ):
            trail = Trail(show)
            async with self._leases.holding(state):
                try:
                    left = await self._steps(claim, trail)
                except NotFound as error:
                    if error.reason != "CONTACT_NOT_FOUND":
                        raise
                    # The message slipped in while its contact was being erased.
                    await erasure.clear(self._database, state.workspace, [state.contact_id or ""])
        if left is None and trail.steps:
            await turns.note_cost(self._database, state.workspace, claim.turn_id, trail)
        return _seconds_to_next_turn(left)

    async def _steps(self, claim: Claim, trail: Trail) -> State | None:
        """The conversation as the turn left it, or None if the turn was lost."""
        start, state = time.perf_counter(), claim.state
        numbered = partial(self._peers.versions.numbered, state.workspace, state.turn_version)
        version = await while_unavailable(numbered, self._retry_seconds)

        turn_result = (
            TurnResult.FromString(state.turn_result)
            if state.turn_result
            else await self._answerer.answer(claim, version, trail)
        )
        if isinstance(turn_result, NotDue):
            return await self._fenced(claim, state, partial(put_off, turn_result.until))
        if state.awaited_model:
            self._outages.note_try(state.workspace, state.awaited_model, answered=trail.model_down is None)
        if isinstance(turn_result, Outage):
            return await self._fenced(claim, state, partial(park, claim, turn_result, refusals_in(trail.steps)))

        if turn_result.HasField("changes"):
            if (committed := await self._fenced(claim, state, partial(commit, claim, turn_result, self.lease))) is None:
                return None
            state = committed
            await apply_changes(self._peers, claim, turn_result, self._retry_seconds)

        if (released := await self._fenced(claim, state, partial(release, claim, turn_result, version))) is None:
            return None
        self._decisions.count(state, version, turn_result)
        self._announce(turn_result, released, time.perf_counter() - start)
        return released.state

    async def _fenced(self, claim: Claim, last_seen: State, edit: Callable[[Change], Value]) -> Value | None:
        """Writes the edit, unless the turn has changed hands."""

        def if_held(change: Change) -> Value | None:
            return edit(change) if claim.holds(change.state) else None

        return await while_unavailable(partial(changes.make, self._database, last_seen, if_held), self._retry_seconds)

    def _announce(self, turn_result: TurnResult, released: Released, seconds: float) -> None:
        state, turn = released
        self._waiters.answer(state.id, turn_result.after, state.turn_through, turn)
        if turn_result.to_outbox or turn_result.notices:
            self._outbox.wake(state.workspace, [state.connection])
        metrics.TURN_SECONDS.observe(seconds)
        if turn.HasField("error"):
            error = turn.error
            # Other reasons' messages may quote a contact, whose text is never logged.
            cause = f": {error.message}" if error.reason == FailureReason.FAILURE_REASON_CONFIGURATION else ""
            log.warning("the turn failed: %s at %s%s", FailureReason.Name(error.reason), error.agent_path, cause)
        else:
            log.debug("the turn ended: %s", TurnStatus.Name(turn.status))


def _seconds_to_next_turn(state: State | None) -> float | None:
    if state is None or state.turn_id or not state.pending:
        return None
    return max(0, state.answer_at - state.now) / SECOND
