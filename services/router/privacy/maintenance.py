"""Each workspace's recurring job: overdue waits, old pauses, the search index, trails and retention."""

import asyncio
import time

from ...runtime.database import Database
from ...runtime.jobs import Job, JobKind, Runner
from ...runtime.times import SECOND, seconds_in
from ...runtime.versions import Versions
from ...team import agents
from ..conversations.storage import MAINTENANCE_JOB
from ..queue import old_pauses, overdue
from ..search import index as search_index
from ..tables import JOBS
from ..turns import storage as turns
from . import retention

_RETENTION_JOB, _INDEXING_JOB = "retention", "indexing"
_BATCHES_IN_A_PIECE = 20
_IDLE_SECONDS = 60
_LONGEST_REST_SECONDS = 3_600


class Maintenance:
    def __init__(self, database: Database, versions: Versions, runner: Runner, shortest_wait: float) -> None:
        self._database, self._versions, self._shortest_wait = database, versions, shortest_wait
        runner.register(MAINTENANCE_JOB, JobKind(self._maintain, seconds=None, longest_wait=_IDLE_SECONDS))
        runner.register(_RETENTION_JOB, JobKind(self._expire, seconds=120, attempts=3))
        runner.register(_INDEXING_JOB, JobKind(self._index, seconds=120, attempts=3))

    async def _maintain(self, job: Job) -> float:
        version = await self._versions.current(workspace := job.workspace)
        file = version.file
        await overdue.announce_some(self._database, workspace, version)
        await old_pauses.end_some(self._database, workspace, version)
        if await search_index.add_some(self._database, workspace):
            await JOBS.add(self._database, f"job_{_INDEXING_JOB}_{workspace}", workspace, _INDEXING_JOB)
        waits = [_IDLE_SECONDS, *filter(None, (seconds_in(root.resume_after) for root in file.agents))]
        waits += filter(None, (agents.staff_within(root) / 10 for root in file.agents))
        if trails_age := file.trail_retention.ToMicroseconds():
            await turns.expire_trails(self._database, workspace, trails_age)
            waits.append(trails_age / SECOND)
        if ages := [age / SECOND for age in retention.ages_in(file) if age]:
            waits.append(rest := min(_LONGEST_REST_SECONDS, min(ages) / 10))
            await JOBS.add(self._database, f"job_{_RETENTION_JOB}_{workspace}", workspace, _RETENTION_JOB, rest)
        return max(min(waits), self._shortest_wait)

    async def _index(self, job: Job) -> float | None:
        """It rests for as long as it works, which leaves the database to turns."""
        for _ in range(_BATCHES_IN_A_PIECE):
            start = time.monotonic()
            if not await search_index.add_some(self._database, job.workspace):
                return None
            await asyncio.sleep(time.monotonic() - start)
        return 0

    async def _expire(self, job: Job) -> float | None:
        """The job's body is how far the pass has got."""
        if not any(ages := retention.ages_in((await self._versions.current(job.workspace)).file)):
            return None
        if (
            after := await retention.expire_some(self._database, job.workspace, ages, (job.body or b"").decode())
        ) is None:
            return None
        await JOBS.save(self._database, job, after.encode())
        return 0
