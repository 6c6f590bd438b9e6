"""The work of embedding published documents: a job for each document and model, which executors claim.

A workspace's jobs share an ordering key, so it has one claim at a time. A job has a body while it is claimed, so one
that is found with a body lost its executor.
"""

from sqlalchemy import BigInteger, bindparam, delete, select, update

from repasse.internal.v1.config_pb2 import CheckEmbeddingsResponse, EmbeddingJob, ReleaseEmbeddingRequest
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime.database import NOW, Database, Queries, among, greatest, insert
from ...runtime.jobs import Job
from ...runtime.retry import wait_after
from ...runtime.times import SECOND
from ...runtime.workspaces import owning_workspace, sandbox_of
from ..rules.validation import documents_of
from . import versions, workspaces
from .tables import JOBS, embeddings

LEASE_SECONDS = 120
MAX_ATTEMPTS = 20
FIRST_WAIT_SECONDS = 2.0
CAPPED_SECONDS = 30.0
_LONGEST_WAIT_SECONDS = 3_600
_LONGEST_REST_SECONDS = 60
_KIND = "embedding"

c, _jobs = embeddings.c, JOBS.table.c
_OWN = c.workspace == bindparam("home")
_PARTS = "workspace", "model", "sha256", "path"
"""A job's id has one on each line. Only the last can hold a line break."""
_JOB_ID = c.workspace + "\n" + c.model + "\n" + c.sha256 + "\n" + c.path
_ONE = _OWN, bindparam("job") == _JOB_ID
_ALL = select(_JOB_ID, c.is_done, c.error).where(_OWN)
_ADD = insert(embeddings).on_conflict_do_nothing()
_DROP = delete(embeddings).where(*_ONE)
_FORGET = delete(embeddings).where(_OWN, c.sha256 == bindparam("hash")).returning(_JOB_ID)
_SET = update(embeddings).where(*_ONE)
_REST = (
    update(JOBS.table)
    .where(_jobs.workspace == bindparam("home"))
    .values(due_at=greatest(_jobs.due_at, NOW + bindparam("wait", type_=BigInteger)))
)
_STATES = (
    select(c.sha256, c.is_done, c.error, _jobs.id)
    .outerjoin_from(embeddings, JOBS.table, _jobs.id == _JOB_ID)
    .where(_OWN, c.model == bindparam("model"), among(c.sha256, "hashes"))
)


async def plan_trial(queries: Queries, home: str, file: WorkspaceFile) -> bool:
    """For a file that is only tried, again and again. Says whether vectors are on their way, with no failure yet."""
    if not (needed := _needed_by(home, file)):
        return False
    known = {id_: (is_done, error) for id_, is_done, error in await queries.rows(_ALL, home=home) if id_ in needed}
    await _add(queries, home, needed - known.keys())
    return sum(is_done for is_done, _ in known.values()) < len(needed) and not any(error for _, error in known.values())


async def plan(queries: Queries, workspace: str, file: WorkspaceFile) -> None:
    """Makes due what a file that is being published lacks, and drops unfinished work that nothing current needs."""
    home = owning_workspace(workspace)
    await workspaces.get(queries, home, lock=True)
    rows, needed = await queries.rows(_ALL, home=home), _needed_by(home, file)
    done = {id_ for id_, is_done, _ in rows if is_done}
    # One that has failed starts again, with all its attempts.
    for id_ in needed & {id_ for id_, _, error in rows if error}:
        await JOBS.cancel(queries, id_)
    await _add(queries, home, needed - done)
    if spare := {row[0] for row in rows} - done - needed:
        other = await workspaces.get(queries, sandbox_of(home) if workspace == home else home)
        if other.current_version:
            spare -= _needed_by(home, (await versions.get(queries, other.name, other.current_version)).file)
        for id_ in spare:
            await queries.run(_DROP, home=home, job=id_)
            await JOBS.cancel(queries, id_)


async def claim(database: Database) -> EmbeddingJob | None:
    for workspace in await JOBS.workspaces_due(database, [_KIND]):
        while job := await JOBS.claim(database, workspace, [_KIND], LEASE_SECONDS):
            if job.body:
                await _put_back(database, job)
            elif await JOBS.save(database, job, b"claimed"):
                claimed = EmbeddingJob(fence=job.fence, attempts=job.attempts)
                claimed.workspace, claimed.model, claimed.sha256, claimed.path = _document_of(job.id).values()
                return claimed
    return None


async def _put_back(database: Database, job: Job) -> None:
    """The document may be what stopped its executor, so the others go first, and for longer each time."""
    attempts = job.attempts - 1
    async with database.transaction() as queries:
        await workspaces.get(queries, job.workspace, lock=True)
        if await _end_attempt(queries, job, attempts, LEASE_SECONDS * (attempts - 1), is_done=False):
            await queries.run(_SET, home=job.workspace, job=job.id, error="its executor stopped, or did not answer")


async def _end_attempt(queries: Queries, job: Job, attempts: int, wait: float, *, is_done: bool) -> bool:
    """Says whether the job was still held."""
    if is_done or attempts >= MAX_ATTEMPTS:
        return await JOBS.finish(queries, job)
    return await JOBS.save(queries, job, b"") and await JOBS.postpone(queries, job, wait, attempts, requeue=True)


async def release(database: Database, outcome: ReleaseEmbeddingRequest) -> None:
    claimed, home = outcome.job, outcome.job.workspace
    job = Job("\n".join(getattr(claimed, part) for part in _PARTS), claimed.fence, claimed.attempts)
    attempts, wait = 0 if outcome.advanced else job.attempts, 0.0
    if outcome.capped:
        attempts, wait = max(attempts - 1, 0), CAPPED_SECONDS
    elif outcome.error:
        wait = min(max(wait_after(attempts, FIRST_WAIT_SECONDS), outcome.retry_after_seconds), _LONGEST_WAIT_SECONDS)
    async with database.transaction() as queries:
        await workspaces.get(queries, home, lock=True)
        if await _end_attempt(queries, job, attempts, wait, is_done=outcome.done):
            await queries.run(_SET, home=home, job=job.id, is_done=outcome.done, error=outcome.error)
            # Its other documents would meet the same provider, so they rest too. Other workspaces go first.
            await queries.run(_REST, home=home, wait=int(min(wait, _LONGEST_REST_SECONDS) * SECOND))


async def check(queries: Queries, workspace: str, model: str, hashes: list[str]) -> CheckEmbeddingsResponse:
    rows = await queries.rows(_STATES, home=workspace, model=model, hashes=hashes)
    state = CheckEmbeddingsResponse(unfinished=len(set(hashes) - {row["sha256"] for row in rows if row["is_done"]}))
    if failed := next((row for row in rows if row["error"]), None):
        state.error, state.given_up = failed["error"], failed["id"] is None
    return state


async def documents_in(queries: Queries, home: str) -> list[dict[str, str]]:
    """The `model`, `sha256` and `path` of each that has vectors, or is getting them."""
    return [_document_of(id_) for id_ in sorted(row[0] for row in await queries.rows(_ALL, home=home))]


async def forget(queries: Queries, home: str, sha256: str) -> None:
    for (id_,) in await queries.rows(_FORGET, home=home, hash=sha256):
        await JOBS.cancel(queries, id_)


async def _add(queries: Queries, home: str, ids: set[str]) -> None:
    for id_ in sorted(ids):
        await queries.run(_ADD, **_document_of(id_))
        await JOBS.add(queries, id_, home, _KIND, ordering_key=home)


def _needed_by(home: str, file: WorkspaceFile) -> set[str]:
    model = file.embedding_model
    return {"\n".join((home, model, document.sha256, document.path)) for document in documents_of(file) if model}


def _document_of(job_id: str) -> dict[str, str]:
    return dict(zip(_PARTS, job_id.split("\n", 3), strict=True))
