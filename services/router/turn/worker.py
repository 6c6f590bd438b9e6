"""One turn, from start to end: claim, answer, commit, apply the CRM changes, release."""

import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial

from repasse.internal.v1.crm_pb2 import ApplyChangesResponse
from repasse.internal.v1.router_pb2 import Ending
from repasse.v1.turn_pb2 import FailureReason, TurnStatus

from ...runtime.database import Database
from ...runtime.errors import NotFound
from ...runtime.retry import Value, while_unavailable
from ...runtime.rpc.peers import Peers
from ...runtime.settings import Settings
from ...runtime.telemetry import logs, tracing
from ...runtime.times import SECOND
from .. import metrics
from ..replica.leases import Leases
from ..replica.outbox import Outbox
from ..replica.waiters import Waiters
from ..rules.state import State
from ..rules.trail import Trail
from ..storage import erasure
from . import commit
from .answer import Answers, Draft
from .claim import Claim, claim

log = logging.getLogger(__name__)


class Worker:
    def __init__(
        self, settings: Settings, database: Database, peers: Peers, leases: Leases, waiters: Waiters, outbox: Outbox
    ) -> None:
        self._database, self._peers = database, peers
        self._leases, self._waiters, self._outbox = leases, waiters, outbox
        self._retry_seconds = settings.turn_deadline_seconds
        self._answers = Answers(database, peers, self._retry_seconds)

    async def take_turn(self, workspace: str, conversation_id: str) -> float | None:
        """Runs the conversation's turn, if one is due. Returns the seconds until its waiting messages are due."""
        version = await self._peers.versions.current(workspace)
        found = await claim(self._database, conversation_id, version, self._leases.microseconds)
        state = found if not isinstance(found, Claim) else await self._hold(found)
        if state is None or state.turn_id or not state.pending:
            return None
        return max(0, state.answer_at - state.now) / SECOND

    async def _hold(self, held: Claim) -> State | None:
        """The conversation as the turn left it, or None if the turn was lost to a pause, an erasure or a replica."""
        logs.turn_id.set(held.turn_id)
        with tracing.span("turn", turn_id=held.turn_id), metrics.IN_FLIGHT.track_inprogress():
            async with self._leases.holding(held.state):
                try:
                    return await self._run(held)
                except NotFound as error:
                    if error.reason != "CONTACT_NOT_FOUND":
                        raise
                    # The message slipped in while its contact was being erased.
                    await erasure.clear(self._database, held.state.workspace, [held.state.contact_id or ""])
        return None

    async def _run(self, held: Claim) -> State | None:
        start, database, state = time.perf_counter(), self._database, held.state
        version = await self._retrying(partial(self._peers.versions.numbered, state.workspace, state.turn_version))
        if state.ending is None:
            trail = Trail(partial(self._waiters.show, state.id, state.turn_through))
            draft = await self._answers.write(held, version.file, trail)
            if not isinstance(draft, Draft):
                return await self._retrying(partial(commit.put_off, database, held, draft.until))
        else:
            draft = Draft(Ending.FromString(state.ending), None)

        ending = draft.ending
        if ending.HasField("changes"):
            if not await self._retrying(partial(commit.commit, database, held, draft)):
                return None
            draft = draft.after(await self._apply_changes(ending))
        released = await self._retrying(partial(commit.release, database, held, draft, version.file))
        if released is not None:
            self._announce(released, draft.ending, time.perf_counter() - start)
        return released

    async def _apply_changes(self, ending: Ending) -> ApplyChangesResponse:
        return await self._retrying(partial(self._peers.crm_internal.ApplyChanges, ending.changes))

    def _announce(self, state: State, ending: Ending, seconds: float) -> None:
        turn = ending.turn
        self._waiters.answer(state.id, ending.after, state.turn_through, turn)
        if ending.to_outbox or ending.notices:
            self._outbox.nudge(state.workspace)
        metrics.count(turn)
        metrics.TURN_SECONDS.observe(seconds)
        if turn.HasField("error"):
            log.warning("the turn failed: %s at %s", FailureReason.Name(turn.error.reason), turn.error.agent_path)
        else:
            log.debug("the turn ended: %s", TurnStatus.Name(turn.status))

    def _retrying(self, call: Callable[[], Awaitable[Value]]) -> Awaitable[Value]:
        return while_unavailable(call, self._retry_seconds)
