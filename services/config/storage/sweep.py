"""Deletes old versions, then the documents that no version, sandbox version or draft refers to, then their vectors.

A document is first marked as unused, and deleted only if the mark has stood for an hour. Checking a file takes the mark
off its documents before it counts on them, so a publish either keeps a document or finds it gone. One that has been
found in a version is not looked for again until a version is deleted. A shared file that was in a version stays for
good, because the messages that sent it refer to it.
"""

from collections import defaultdict
from contextlib import suppress

from sqlalchemy import bindparam, delete, false, func, select, true, update

from repasse.v1.workspace_pb2 import WorkspaceFile

from ...extraction.passages import passages_of
from ...runtime.database import NOW, Database, insert
from ...runtime.errors import NotFound
from ...runtime.times import SECOND
from ...runtime.workers.pool import OverLimit, Workers
from ...runtime.workspaces import is_sandbox, sandbox_of
from ..rules.validation import contents_of
from . import drafts, embeddings, vectors, versions, workspaces
from .documents import pages_of
from .tables import JOBS, documents
from .tables import document_states as states

SWEEP_SECONDS = 600
UNUSED_SECONDS = 3_600
KEPT_VERSIONS = 10
_DEFAULT_AGE = 30 * 86_400 * SECOND
_FREE_VECTORS = "free_vectors"
_CUT_SECONDS = 20.0
_WORKERS = Workers("documents whose vectors stay", slots=1, megabytes=768)

_UNPUBLISHED = (
    select(documents.c.workspace, documents.c.sha256)
    .select_from(documents.outerjoin(states))
    .where(states.c.is_published.is_not(true()), states.c.was_shared.is_not(true()))
)
_DOCUMENT = documents.c.workspace == bindparam("home"), documents.c.sha256 == bindparam("hash")
_NEW_STATE = (
    insert(states)
    .from_select(["workspace", "sha256"], select(documents.c.workspace, documents.c.sha256).where(*_DOCUMENT))
    .on_conflict_do_nothing()
)
_ONE = states.c.workspace == bindparam("home"), states.c.sha256 == bindparam("hash")
_PUBLISHED = update(states).where(*_ONE).values(is_published=true())
_SHARED = update(states).where(*_ONE).values(was_shared=true())
_LOOK_AGAIN = (
    update(states)
    .where(states.c.workspace == bindparam("home"), states.c.is_published)
    .values(is_published=false(), unused_since=None)
)
_MARK = update(states).where(*_ONE).values(unused_since=func.coalesce(states.c.unused_since, NOW))
_EXPIRE = delete(states).where(*_ONE, states.c.unused_since <= NOW - bindparam("age")).returning(states.c.sha256)
_DELETE = delete(documents).where(*_DOCUMENT)


async def sweep(database: Database) -> None:
    await versions.free_old_numbers(database)
    for workspace, number in (await workspaces.all_current_versions(database)).items():
        if not is_sandbox(workspace) and number > KEPT_VERSIONS:
            await _expire_versions(database, workspace, number)
    unpublished = defaultdict(set)
    for workspace, sha256 in await database.rows(_UNPUBLISHED):
        unpublished[workspace].add(sha256)
    for workspace, hashes in unpublished.items():
        if not await workspaces.is_being_deleted(database, workspace):
            await _expire_documents(database, workspace, hashes)
    for workspace in await JOBS.workspaces_due(database, [_FREE_VECTORS]):
        # The job is due again when its lease ends.
        with suppress(NotFound, OverLimit):
            await _free_vectors(database, workspace)


async def _expire_versions(database: Database, workspace: str, current: int) -> None:
    if await versions.oldest(database, workspace) > current - KEPT_VERSIONS:
        return
    age = (await versions.get(database, workspace, current)).file.retention.versions.ToMicroseconds() or _DEFAULT_AGE
    for number in await versions.replaced(database, workspace, age, current - KEPT_VERSIONS):
        with suppress(NotFound):  # Another replica was first.
            async with database.transaction() as queries:
                # A newer version may keep them for longer.
                if (await workspaces.get(queries, workspace, lock=True)).current_version != current:
                    return
                for shared in (await versions.get(queries, workspace, number)).file.files:
                    await queries.run(_NEW_STATE, home=workspace, hash=shared.sha256)
                    await queries.run(_SHARED, home=workspace, hash=shared.sha256)
                await versions.delete_through(queries, workspace, number)
                await queries.run(_LOOK_AGAIN, home=workspace)


async def _expire_documents(database: Database, workspace: str, hashes: set[str]) -> None:
    # The draft is read first, since a document goes from there to a version.
    hashes -= _hashes_in((await drafts.get(database, workspace)).file)
    hashes -= await _published(database, sandbox_of(workspace), hashes)
    published = await _published(database, workspace, hashes)
    for sha256 in hashes:
        one = {"home": workspace, "hash": sha256}
        async with database.transaction() as queries:
            await workspaces.get(queries, workspace, lock=True)
            if sha256 not in published and await queries.row(_EXPIRE, **one, age=UNUSED_SECONDS * SECOND):
                await embeddings.forget(queries, workspace, sha256)
                await queries.run(_DELETE, **one)
                # One that is running has counted on this document, so it starts over.
                await JOBS.cancel(queries, job := f"{_FREE_VECTORS} {workspace}")
                await JOBS.add(queries, job, workspace, _FREE_VECTORS)
            else:
                await queries.run(_NEW_STATE, **one)
                await queries.run(_PUBLISHED if sha256 in published else _MARK, **one)


async def _free_vectors(database: Database, workspace: str) -> None:
    """Documents share the vectors of their common passages, so those that stay are cut again to find theirs."""
    if (job := await JOBS.claim(database, workspace, [_FREE_VECTORS], SWEEP_SECONDS)) is None:
        return
    staying, spare = (
        await embeddings.documents_in(database, workspace),
        await vectors.keys_by_model(database, workspace),
    )
    for each in staying:
        if keys := spare.get(each["model"]):
            pages = list((await pages_of(database, workspace, each["sha256"])).pages)
            keys -= await _WORKERS.run(workspace, _CUT_SECONDS, _keys_in, each["path"], pages)
            await JOBS.renew(database, job, SWEEP_SECONDS)
    async with database.transaction() as queries:
        await workspaces.get(queries, workspace, lock=True)
        # A document that was published meanwhile may count on any of them.
        if await embeddings.documents_in(queries, workspace) == staying and await JOBS.finish(queries, job):
            for model, keys in spare.items():
                await vectors.remove(queries, workspace, model, keys)


async def _published(database: Database, workspace: str, hashes: set[str]) -> set[str]:
    unseen = set(hashes)
    with suppress(NotFound):  # The older ones have just been deleted.
        for number in await versions.numbers(database, workspace):
            if not unseen:
                break
            unseen -= _hashes_in((await versions.get(database, workspace, number)).file)
    return hashes - unseen


def _keys_in(path: str, pages: list[str]) -> set[str]:
    return {passage.key for passage in passages_of(path, pages)}


def _hashes_in(file: WorkspaceFile) -> set[str]:
    return {document.sha256 for document in contents_of(file)}
