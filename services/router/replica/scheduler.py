"""Decides which conversations this replica works on: only so many at once, with the workspaces taking turns."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from contextvars import Context, copy_context

from ...runtime.database import Database
from ...runtime.errors import Unavailable
from ..storage import conversations

log = logging.getLogger(__name__)

# The replica that stored a message gets this long to start its turn before the others try.
_GRACE_MICROSECONDS = 100_000
_MOST_PER_POLL = 256

Work = Callable[[str, str], Awaitable[float | None]]
"""Takes a workspace and a conversation's id, and returns the seconds after which to call it again, if at all."""


class Scheduler:
    def __init__(self, database: Database, work: Work, most: int) -> None:
        self._database, self._work, self._most = database, work, most
        # A workspace whose turns are slow must leave room for the others' to start at once.
        self._most_per_workspace = max(1, most * 3 // 4)
        self._queues: dict[str, dict[str, Context]] = {}
        self._running: dict[str, asyncio.Task[None]] = {}
        self._running_in: Counter[str] = Counter()
        self._woken_meanwhile: dict[str, Context] = {}
        self._stopping = False

    def wake(self, workspace: str, conversation_id: str, delay: float = 0) -> None:
        """Only saves time: whatever is due in the database is found by `poll`, on any replica."""
        if delay > 0:
            asyncio.get_running_loop().call_later(delay, self.wake, workspace, conversation_id)
        elif conversation_id in self._running:
            self._woken_meanwhile[conversation_id] = copy_context()
        else:
            self._enqueue(workspace, conversation_id, copy_context())

    async def poll(self) -> None:
        for workspace, id_ in await conversations.due(self._database, _GRACE_MICROSECONDS, _MOST_PER_POLL):
            if id_ not in self._running:
                self._enqueue(workspace, id_, Context())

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
        self._queues.setdefault(workspace, {}).setdefault(conversation_id, context)
        self._start_what_fits()

    def _start_what_fits(self) -> None:
        while self._queues and len(self._running) < self._most and not self._stopping:
            workspace = min(self._queues, key=self._running_in.__getitem__)
            if self._running_in[workspace] >= self._most_per_workspace:
                return
            queue = self._queues.pop(workspace)
            conversation_id = next(iter(queue))
            context = queue.pop(conversation_id)
            if queue:
                self._queues[workspace] = queue
            self._running_in[workspace] += 1
            self._running[conversation_id] = asyncio.create_task(self._run(workspace, conversation_id), context=context)

    async def _run(self, workspace: str, conversation_id: str) -> None:
        delay = None
        try:
            delay = await self._work(workspace, conversation_id)
        except Unavailable as error:
            log.debug("a turn must wait: %s", error.message)
        except Exception:
            log.exception("the work on %s failed", conversation_id)
        finally:
            del self._running[conversation_id]
            self._running_in[workspace] -= 1
        if (context := self._woken_meanwhile.pop(conversation_id, None)) is not None:
            self._enqueue(workspace, conversation_id, context)
        elif delay is not None:
            Context().run(self.wake, workspace, conversation_id, delay)
        self._start_what_fits()
