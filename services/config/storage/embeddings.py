"""The work of embedding published documents: a row for each document and model, which executors lease."""

from sqlalchemy import BigInteger, bindparam, delete, func, select, update

from repasse.internal.v1.config_pb2 import CheckEmbeddingsResponse, EmbeddingJob, ReleaseEmbeddingRequest
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime.database import NOW, Database, Queries, among, insert
from ...runtime.ids import new_id
from ...runtime.retry import wait_after
from ...runtime.times import SECOND
from ...runtime.workspaces import owning_workspace, sandbox_of
from ..rules.validation import documents_of
from . import versions, workspaces
from .tables import embeddings as jobs

LEASE_SECONDS = 120
MAX_ATTEMPTS = 20
FIRST_WAIT_SECONDS = 2.0
CAPPED_SECONDS = 30.0
_LONGEST_WAIT_SECONDS = 3_600
_LONGEST_REST_SECONDS = 60

_OWN = jobs.c.workspace == bindparam("home")
_ONE = (
    _OWN,
    jobs.c.model == bindparam("of_model"),
    jobs.c.sha256 == bindparam("of_sha256"),
    jobs.c.path == bindparam("of_path"),
)
_ALL = select(jobs.c.model, jobs.c.sha256, jobs.c.path, jobs.c.is_done).where(_OWN)
_ADD = (
    insert(jobs)
    .values(due_time=NOW)
    .on_conflict_do_update(index_elements=list(jobs.primary_key), set_={"due_time": NOW, "attempts": 0})
)
_DROP = delete(jobs).where(*_ONE)

_others = jobs.alias()
# A workspace is busy until its latest lease ends, and the one that has been idle for longest goes first.
_BUSY_UNTIL = select(func.max(_others.c.lease_end)).where(_others.c.workspace == jobs.c.workspace).scalar_subquery()
_NEXT = select(jobs).where(jobs.c.due_time <= NOW, _BUSY_UNTIL <= NOW).order_by(_BUSY_UNTIL, jobs.c.due_time).limit(1)
_NEXT_OWN = _NEXT.where(_OWN)
_LEASED = select(jobs.c.attempts).where(*_ONE, jobs.c.lease == bindparam("of_lease"))
_SET = (
    update(jobs)
    .where(*_ONE)
    .values(due_time=NOW + bindparam("wait", type_=BigInteger), lease_end=NOW + bindparam("busy", type_=BigInteger))
)
_STATES = select(jobs.c.sha256, jobs.c.is_done, jobs.c.error, jobs.c.due_time).where(
    _OWN, jobs.c.model == bindparam("model"), among(jobs.c.sha256, "hashes")
)

_Job = tuple[str, str, str]
"""A model, and a document's hash and path."""


async def plan(queries: Queries, workspace: str, file: WorkspaceFile) -> None:
    """Makes due what a file that is being published lacks, and drops unfinished work that nothing current needs."""
    home = owning_workspace(workspace)
    await workspaces.get(queries, home, lock=True)
    is_done = {(model, sha256, path): done for model, sha256, path, done in await queries.rows(_ALL, home=home)}
    needed = _needed_by(file)
    for model, sha256, path in needed:
        if not is_done.get((model, sha256, path)):
            await queries.run(_ADD, workspace=home, model=model, sha256=sha256, path=path)
    if spare := {job for job, done in is_done.items() if not done} - needed:
        other = await workspaces.get(queries, sandbox_of(home) if workspace == home else home)
        if other.current_version:
            spare -= _needed_by((await versions.get(queries, other.name, other.current_version)).file)
        for job in spare:
            await queries.run(_DROP, **_naming(home, *job))


async def claim(database: Database) -> EmbeddingJob | None:
    if (row := await database.row(_NEXT)) is None:
        return None
    async with database.transaction() as queries:
        home = (await workspaces.get(queries, row["workspace"], lock=True)).name
        if (row := await queries.row(_NEXT_OWN, home=home)) is None:
            return None
        job = EmbeddingJob(
            workspace=home, model=row["model"], sha256=row["sha256"], path=row["path"], lease=new_id("lease")
        )
        # The attempt is counted now, so that one which ends its executor counts too.
        attempts = row["attempts"] + 1
        wait = 0 if attempts < MAX_ATTEMPTS else None
        await queries.run(_SET, **_of(job), lease=job.lease, attempts=attempts, wait=wait, busy=LEASE_SECONDS * SECOND)
    return job


async def release(database: Database, outcome: ReleaseEmbeddingRequest) -> None:
    job = outcome.job
    async with database.transaction() as queries:
        await workspaces.get(queries, job.workspace, lock=True)
        if (row := await queries.row(_LEASED, **_of(job), of_lease=job.lease)) is None:
            return
        attempts, seconds = 0 if outcome.advanced else row["attempts"], 0.0
        if outcome.capped:
            attempts, seconds = max(attempts - 1, 0), CAPPED_SECONDS
        elif outcome.error:
            seconds = max(wait_after(attempts, FIRST_WAIT_SECONDS), outcome.retry_after_seconds)
        wait = int(min(seconds, _LONGEST_WAIT_SECONDS) * SECOND)
        await queries.run(
            _SET,
            **_of(job),
            lease="",
            is_done=outcome.done,
            attempts=attempts,
            error=outcome.error,
            wait=None if outcome.done or attempts >= MAX_ATTEMPTS else wait,
            # The workspace's other documents would meet the same provider, so they rest too.
            busy=min(wait, _LONGEST_REST_SECONDS * SECOND),
        )


async def check(queries: Queries, workspace: str, model: str, hashes: list[str]) -> CheckEmbeddingsResponse:
    rows = await queries.rows(_STATES, home=workspace, model=model, hashes=hashes)
    state = CheckEmbeddingsResponse(unfinished=len(set(hashes) - {row["sha256"] for row in rows if row["is_done"]}))
    if failed := next((row for row in rows if row["error"]), None):
        state.error, state.given_up = failed["error"], failed["due_time"] is None
    return state


def _needed_by(file: WorkspaceFile) -> set[_Job]:
    model = file.embedding_model
    return {(model, document.sha256, document.path) for document in documents_of(file) if model}


def _of(job: EmbeddingJob) -> dict[str, str]:
    return _naming(job.workspace, job.model, job.sha256, job.path)


def _naming(home: str, model: str, sha256: str, path: str) -> dict[str, str]:
    return {"home": home, "of_model": model, "of_sha256": sha256, "of_path": path}
