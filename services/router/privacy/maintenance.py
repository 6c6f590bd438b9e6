"""The job that deletes what is past a workspace's `retention`."""

from ...runtime.database import Database
from ...runtime.versions import Versions
from ..jobs import Job
from ..runner import JobKind
from . import retention


def expiring(database: Database, versions: Versions) -> JobKind:
    async def work(job: Job) -> bool:
        ages = retention.ages_in((await versions.current(job.workspace)).file)
        return any(ages) and await retention.expire_some(database, job.workspace, ages)

    return JobKind(work, seconds=120, attempts=3)
