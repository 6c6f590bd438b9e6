"""Runs the jobs that are due. Any replica may take any job, and a job may run twice, so its work is safe to repeat."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

from ..runtime.database import Database
from ..runtime.errors import RepasseError, Unavailable
from ..runtime.retry import wait_after
from ..runtime.times import SECOND
from ..runtime.workspaces import owning_workspace
from ..team.spending import CapReached
from . import jobs, metrics
from .jobs import Job

log = logging.getLogger(__name__)

SLOTS = 16
SLOTS_EACH = 8
"""For one workspace and its sandbox."""
CAPPED_SECONDS = 300
"""How often a job that needs a model looks whether its workspace is still at its cap. That spends no attempt."""
_LEASE_MARGIN_SECONDS = 10


class JobFailed(Exception):
    """An attempt failed, and a later one may not. The message is logged, so it holds nothing of a contact's."""


class JobKind(NamedTuple):
    work: Callable[[Job], Awaitable[bool]]
    """Does one bounded piece, and says whether more is left. Work that needs much CPU goes to `runtime/workers`."""
    seconds: float
    """The most that a piece may take."""
    attempts: int
    """For each piece."""
    first_wait: float = 2
    """Before the second attempt. It doubles from there."""


class Runner:
    def __init__(
        self, database: Database, kinds: Mapping[str, JobKind], *, slots: int = SLOTS, slots_each: int = SLOTS_EACH
    ) -> None:
        self._database, self._kinds = database, kinds
        self._slots, self._slots_each = slots, slots_each
        self._running: dict[asyncio.Task[None], str] = {}
        self._freed = asyncio.Event()

    async def poll(self) -> None:
        """Fills the free slots. While jobs wait for one, it stays, and fills each as it is freed."""
        while await self.start_due():
            with suppress(TimeoutError):
                async with asyncio.timeout(0.5):
                    await self._freed.wait()

    async def stop(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    async def start_due(self) -> bool:
        """Whether any was due."""
        self._freed.clear()
        due = await jobs.due(self._database, list(self._kinds), 4 * self._slots)
        held = Counter(self._running.values())
        for id_, workspace, kind in sorted(due, key=lambda job: held[owning_workspace(job[1])]):
            home, lease = owning_workspace(workspace), int((self._kinds[kind].seconds + _LEASE_MARGIN_SECONDS) * SECOND)
            has_slot = len(self._running) < self._slots and held[home] < self._slots_each
            if has_slot and (job := await jobs.take(self._database, id_, lease)):
                held[home] += 1
                self._running[task := asyncio.create_task(self._run(job))] = home
                task.add_done_callback(self._free)
        return bool(due)

    def _free(self, task: asyncio.Task[None]) -> None:
        del self._running[task]
        self._freed.set()

    async def _run(self, job: Job) -> None:
        # If the outcome cannot be stored, the lease brings the job back.
        with suppress(Unavailable):
            try:
                await self._attempt(job, self._kinds[job.kind])
            except asyncio.CancelledError:
                # The replica is stopping, which is no fault of the job's.
                with suppress(TimeoutError):
                    async with asyncio.timeout(1):
                        await jobs.put_off(self._database, job, 0, job.attempts - 1)
                raise

    async def _attempt(self, job: Job, kind: JobKind) -> None:
        try:
            if job.attempts > kind.attempts:
                raise JobFailed("its last lease expired")
            async with asyncio.timeout(kind.seconds):
                more = await kind.work(job)
        except CapReached:
            await jobs.put_off(self._database, job, CAPPED_SECONDS * SECOND, job.attempts - 1)
        except Exception as error:
            last, foreseen = job.attempts >= kind.attempts, isinstance(error, JobFailed | RepasseError | TimeoutError)
            log.warning("attempt %d at %s %s failed: %r", job.attempts, job.kind, job.id, error, exc_info=not foreseen)
            metrics.JOBS.labels(job.kind, "given_up" if last else "failed").inc()
            wait = int(wait_after(job.attempts, kind.first_wait) * SECOND)
            await (jobs.end(self._database, job) if last else jobs.put_off(self._database, job, wait, job.attempts))
        else:
            metrics.JOBS.labels(job.kind, "done").inc()
            await (jobs.put_off(self._database, job, 0, 0) if more else jobs.end(self._database, job))
