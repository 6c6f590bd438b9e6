"""Runs the jobs that are due, with a fair share of the slots for each workspace."""

import asyncio
import logging
import math
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

import prometheus_client

from ..database import Database
from ..errors import RepasseError, Unavailable
from ..fair_limiter import FairLimiter
from ..retry import wait_after
from ..tasks import Tasks
from .storage import Job, Jobs

log = logging.getLogger(__name__)

_ATTEMPTS = prometheus_client.Counter(
    "repasse_jobs",
    "Attempts at background jobs. `outcome` is `done`, `failed` or `given_up`. The router's `kind` is `summary`, "
    "`transcription`, `webhook`, `training`, `campaign`, `approved_call`, `approval_expiry`, `maintenance`, "
    "`retention` or `indexing`; that of channels, `arrival` or `download`; and config's, `departure` or `deletion`",
    ["kind", "outcome"],
)


class JobFailed(Exception):
    """An attempt failed, and a later one may not. The message is logged, so it holds nothing of a contact's."""


class Postponed(Exception):
    """The job must wait for something, which spends no attempt."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class JobKind(NamedTuple):
    work: Callable[[Job], Awaitable[float | None]]
    """Does one piece, and gives the seconds until the next, if there is one. Heavy work goes to `runtime/workers`."""
    seconds: float | None
    """The most that a piece may take."""
    attempts: float = math.inf
    """For each piece."""
    first_wait: float = 2
    """Before the second attempt. It doubles from there."""
    longest_wait: float = math.inf


class Runner:
    def __init__(self, database: Database, jobs: Jobs, lease_seconds: float, *, slots: int, each: int) -> None:
        """`each` is the most slots that one workspace and its sandbox hold."""
        self._database, self._jobs, self._lease, self._each = database, jobs, lease_seconds, each
        self._limiter = FairLimiter("jobs", slots=slots, each=each, max_waiting=2 * each)
        self._kinds: dict[str, JobKind] = {}
        self._tasks, self._workers, self._closed = Tasks(), Counter[str](), False

    def register(self, name: str, kind: JobKind) -> None:
        self._kinds[name] = kind
        for outcome in ("done", "failed", "given_up"):
            _ATTEMPTS.labels(name, outcome)

    async def poll(self) -> None:
        for workspace in await self._jobs.workspaces_due(self._database, list(self._kinds)):
            self.wake(workspace)

    def wake(self, workspace: str) -> None:
        """Only saves time: `poll` finds whatever is due, on any replica."""
        if not self._closed and self._workers[workspace] < self._each:
            self._workers[workspace] += 1
            self._tasks.start(self._work_through(workspace))

    async def stop(self, seconds: float = 0) -> None:
        """Starts nothing more, and gives back the jobs that do not finish in so many seconds."""
        self._closed = True
        await self._tasks.stop(seconds)

    async def _work_through(self, workspace: str) -> None:
        try:
            while not self._closed:
                async with self._limiter.slot(workspace):
                    if not (job := await self._jobs.claim(self._database, workspace, list(self._kinds), self._lease)):
                        return
                    self.wake(workspace)
                    await self._attempt(job, self._kinds[job.kind])
        finally:
            self._workers[workspace] -= 1

    async def _attempt(self, job: Job, kind: JobKind) -> None:
        """If the outcome cannot be stored, the lease brings the job back."""
        wait: float | None
        try:
            if job.attempts > kind.attempts:
                raise JobFailed("its last lease expired")
            outcome, wait, spent = "done", await self._while_held(job, kind), 0
        except asyncio.CancelledError:
            # The replica is stopping, which is no fault of the job's.
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(1):
                    await self._jobs.postpone(self._database, job, 0, job.attempts - 1)
            raise
        except Postponed as postponed:
            outcome, wait, spent = "", postponed.seconds, job.attempts - 1
        except Exception as error:
            foreseen = isinstance(error, JobFailed | RepasseError | TimeoutError)
            why = repr(error) if foreseen else type(error).__name__
            log.warning("attempt %d at %s %s failed: %s", job.attempts, job.kind, job.id, why, exc_info=not foreseen)
            outcome, wait, spent = "failed", wait_after(job.attempts, kind.first_wait, kind.longest_wait), job.attempts
            if job.attempts >= kind.attempts:
                outcome, wait = "given_up", None
        if outcome:
            _ATTEMPTS.labels(job.kind, outcome).inc()
        if wait is None:
            await self._jobs.finish(self._database, job)
        else:
            await self._jobs.postpone(self._database, job, wait, spent)

    async def _while_held(self, job: Job, kind: JobKind) -> float | None:
        """Renews the lease while the work runs, and stops the work once the job is another's."""

        async def renew() -> None:
            if not await self._jobs.renew(self._database, job, self._lease):
                with suppress(RuntimeError):  # The work is already ending.
                    lost.reschedule(0)

        try:
            async with Tasks() as tasks, asyncio.timeout(None) as lost, asyncio.timeout(kind.seconds):
                tasks.every(self._lease / 3, renew)
                return await kind.work(job)
        except TimeoutError:
            if lost.expired():
                raise Postponed(0) from None
            raise
