"""Answers the contacts whom a monthly cap stopped, once it is raised or the month ends."""

from contextlib import suppress

from sqlalchemy import bindparam, select, text

from repasse.v1.config_pb2 import Version
from repasse.v1.router_pb2 import WAITING_REASON_CAPPED, WAITING_REASON_FAILED

from ...runtime.database import Database, Queries, among
from ...runtime.errors import NotFound
from ...runtime.tasks import Tasks
from ...runtime.versions import Versions
from ...runtime.workspaces import is_sandbox
from ...team.names import connection_with_id
from ...team.spending import is_spent
from ..conversations import messages
from ..conversations.state import State
from ..conversations.tables import QUEUED, conversations
from ..follow_ups import schedule
from ..media import transcripts
from ..media.transcription import says_stop
from ..prompts.history import unanswered
from ..queue import rules as queue
from ..queue.assignment import changing
from ..replies.channel_formats import has_no_window, window_is_closed
from ..tables import JOBS
from ..turns.claim import MESSAGES_PER_TURN
from ..turns.scheduler import Scheduler
from .ledger import Ledger

_PER_SWEEP = 200

c, job = conversations.c, JOBS.table.c
# The bot cap has the same reason, and pauses.
_STOPPED = text(QUEUED), c.queue_reason == WAITING_REASON_CAPPED, c.pause_reason == 0
_WORKSPACES = select(c.workspace).where(*_STOPPED).distinct()
_OLDEST = select(c.id).where(*_STOPPED, c.workspace == bindparam("owner")).order_by(c.queued_at).limit(_PER_SWEEP)
_TRANSCRIBING = select(job.id).where(job.kind == transcripts.JOB, among(job.subject, "ids")).limit(1)


class CappedConversations:
    def __init__(
        self, database: Database, versions: Versions, ledger: Ledger, scheduler: Scheduler, tasks: Tasks, seconds: float
    ) -> None:
        self._database, self._versions, self._ledger, self._scheduler = database, versions, ledger, scheduler
        tasks.every(seconds, self._sweep)

    async def _sweep(self) -> None:
        for (workspace,) in await self._database.rows(_WORKSPACES):
            # In a sandbox nobody is still waiting.
            if not is_sandbox(workspace) and not is_spent(await self._ledger.spend_limits(workspace)):
                # An erasure may come between, and must not hold the other workspaces back.
                with suppress(NotFound):
                    await self._resume_oldest(workspace)

    async def _resume_oldest(self, workspace: str) -> None:
        version = await self._versions.current(workspace)
        for (id_,) in await self._database.rows(_OLDEST, owner=workspace):
            async with changing(self._database, workspace, id_) as (transaction, family):
                await _resume(transaction, states := [change.state for change in family], version)
            self._scheduler.act_on(states)


async def _resume(transaction: Queries, family: list[State], version: Version) -> None:
    state = family[0]
    if state.queue_reason != WAITING_REASON_CAPPED or not state.is_idle:
        return
    history = await messages.history(transaction, family, state.clock, MESSAGES_PER_TURN)
    waiting = unanswered([placed.message for placed in history])
    spoken = [message.id for message in waiting if transcripts.lacking(message)]
    connection = connection_with_id(version, state.connection)
    if not waiting or (window_is_closed(state) and not has_no_window(connection, state.thread)):
        # No limit is in the way any more, and only a person can make up for the turn.
        state.queue_reason = WAITING_REASON_FAILED
    elif not (spoken and await transaction.rows(_TRANSCRIBING, ids=spoken)):
        queue.leave_to_the_ai(state)
        if not says_stop(waiting[-1], version.file):
            schedule.ask_for_an_answer(state)
