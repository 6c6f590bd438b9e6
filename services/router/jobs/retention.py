"""The job that deletes what is past a workspace's `retention`."""

from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime.database import Database
from ...runtime.times import SECOND
from ...runtime.versions import Versions
from ..storage import jobs, retention
from ..storage.jobs import Job
from ..storage.retention import Ages
from .runner import Kind

JOB = "retention"
_LONGEST_REST = 3_600 * SECOND


def ages_in(file: WorkspaceFile) -> Ages:
    messages, media, one_off = (getattr(file.retention, name).ToMicroseconds() for name in Ages._fields)
    return Ages(messages, media, one_off or messages)


async def plan(database: Database, workspace: str, file: WorkspaceFile) -> int | None:
    """Sees that a pass is on its way, and gives the rest between passes. None if everything is kept."""
    if not any(ages := ages_in(file)):
        return None
    rest = min(_LONGEST_REST, *(age // 10 for age in ages if age))
    await jobs.add_once(database, workspace, JOB, rest)
    return rest


def kind(database: Database, versions: Versions) -> Kind:
    async def work(job: Job) -> bool:
        ages = ages_in((await versions.current(job.workspace)).file)
        return any(ages) and await retention.expire_some(database, job.workspace, ages)

    return Kind(work, seconds=120, attempts=3)
