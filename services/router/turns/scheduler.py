"""Decides which conversations this replica works on: only so many at once, with the workspaces taking turns.

Follow-ups get few of the slots, and go last. Otherwise a thousand that fall due together would take the processor.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from contextvars import Context, copy_context
from functools import partial

from ...runtime.cache import RENEW_SECONDS
from ...runtime.database import Database
from ...runtime.errors import Unavailable
from ...runtime.tasks import Tasks
from ...runtime.times import SECOND
from ...runtime.workspaces import owning_workspace
from ..conversations import storage as conversations
from ..conversations.state import State
from .leases import Leases
from .outages import Outages

log = logging.getLogger(__name__)

# The replica that stored a message gets this long to start its turn before the others try.
_GRACE_MICROSECONDS = 100_000
_POLL_SECONDS = 0.2
_MAX_PER_POLL = 256
_SLOTS_FOR_EACH_FOLLOW_UP = 32

Work = Callable[[], Awaitable[float | None]]
"""Works on a conversation, and returns the seconds after which to look at it again, if at all."""


class Scheduler:
    def __init__(
        self,
        database: Database,
        take_turn: Callable[[str, str], Awaitable[float | None]],
        limit: int,
        leases: Leases,
        outages: Outages,
        tasks: Tasks,
    ) -> None:
        """`take_turn` is the usual work, given a workspace and a conversation's id."""
        self._database, self._take_turn, self._most = database, take_turn, limit
        self._queues: dict[str, dict[str, tuple[str, Context]]] = {}
        """For each workspace with its sandbox, the conversations that wait for a slot."""
        self._follow_ups: dict[str, str] = {}
        """The workspace of each conversation that the last poll found to be due for a follow-up, in order."""
        self._following_up: set[str] = set()
        self._running: dict[str, asyncio.Task[None]] = {}
        self._running_in: Counter[str] = Counter()
        self._woken_meanwhile: dict[str, Context] = {}
        self._stopping, self._leases = False, leases
        tasks.every(_POLL_SECONDS, self.poll)
        tasks.every(RENEW_SECONDS, partial(outages.resume_some, self.wake))

    def start_now(self, workspace: str, conversation_id: str, work: Work) -> bool:
        """Runs other work in the conversation's slot, unless it would have to wait."""
        if conversation_id in self._running or not self._has_slot_for(owning_workspace(workspace)):
            return False
        self._start(workspace, conversation_id, work, copy_context())
        return True

    def wake(self, workspace: str, conversation_id: str, delay: float = 0) -> None:
        """Only saves time: whatever is due in the database is found by `poll`, on any replica."""
        if delay > 0:
            asyncio.get_running_loop().call_later(delay, self.wake, workspace, conversation_id)
        elif conversation_id in self._running:
            self._woken_meanwhile[conversation_id] = copy_context()
        else:
            self._enqueue(workspace, conversation_id, copy_context())

    def is_full_for(self, workspace: str) -> bool:
        """Whether a message that came now would wait for a slot."""
        return not self._has_slot_for(owning_workspace(workspace))

    def act_on(self, changed: Iterable[State]) -> None:
        """Does at once, for conversations that a call has changed, what polling would do a moment later."""
        for state in changed:
            self._leases.fence_moved(state.id, state.fence)
            if state.due_at is not None and (state.due_at <= state.now or (state.pending and not state.turn_id)):
                self.wake(state.workspace, state.id, (state.due_at - state.now) / SECOND)

    async def poll(self) -> None:
        due = await conversations.due(self._database, _GRACE_MICROSECONDS, _MAX_PER_POLL)
        self._follow_ups = {id_: workspace for workspace, id_, proactive in due if proactive}
        for workspace, id_, proactive in due:
            if not proactive and id_ not in self._running:
                self._enqueue(workspace, id_, Context())
        self._start_what_fits()

    async def drain(self, seconds: float) -> None:
        """Starts nothing more, and gives the turns in flight so long to finish before handing them back."""
        self._stopping = True
        if running := list(self._running.values()):
            _, unfinished = await asyncio.wait(running, timeout=seconds)
            for task in unfinished:
                task.cancel()
            await asyncio.wait(running)

    def _enqueue(self, workspace: str, conversation_id: str, context: Context) -> None:
        """`context` is that of the call that woke the conversation, so that its turn joins that call's trace."""
        self._queues.setdefault(owning_workspace(workspace), {}).setdefault(conversation_id, (workspace, context))
        self._start_what_fits()

    def _has_slot_for(self, home: str) -> bool:
        """A workspace gets three quarters of what the others leave, so that slow turns leave room for the next one."""
        held, free = self._running_in[home], self._most - len(self._running)
        return not self._stopping and free > 0 and held < max(1, (held + free) * 3 // 4)

    def _start_what_fits(self) -> None:
        while self._queues and self._has_slot_for(home := min(self._queues, key=self._running_in.__getitem__)):
            queue = self._queues.pop(home)
            conversation_id = next(iter(queue))
            workspace, context = queue.pop(conversation_id)
            if queue:
                self._queues[home] = queue
            self._start(workspace, conversation_id, partial(self._take_turn, workspace, conversation_id), context)
        while self._follow_ups and len(self._following_up) * _SLOTS_FOR_EACH_FOLLOW_UP < self._most:
            workspace = self._follow_ups.pop(id_ := next(iter(self._follow_ups)))
            home = owning_workspace(workspace)
            if id_ not in self._running and home not in self._queues and self._has_slot_for(home):
                self._following_up.add(id_)
                self._start(workspace, id_, partial(self._take_turn, workspace, id_), Context())

    def _start(self, workspace: str, conversation_id: str, work: Work, context: Context) -> None:
        self._running_in[owning_workspace(workspace)] += 1
        running = self._run(workspace, conversation_id, work)
        self._running[conversation_id] = asyncio.create_task(running, context=context)

    async def _run(self, workspace: str, conversation_id: str, work: Work) -> None:
        delay = None
        try:
            delay = await work()
        except Unavailable as error:
            log.debug("a turn must wait: %s", error.message)
        except Exception:
            log.exception("the work on %s failed", conversation_id)
        finally:
            del self._running[conversation_id]
            self._following_up.discard(conversation_id)
            self._running_in[owning_workspace(workspace)] -= 1
        if (context := self._woken_meanwhile.pop(conversation_id, None)) is not None:
            self._enqueue(workspace, conversation_id, context)
        elif delay is not None:
            Context().run(self.wake, workspace, conversation_id, delay)
        self._start_what_fits()
