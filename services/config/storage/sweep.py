"""Deletes the documents and shared files that no version, sandbox version or draft refers to.

One is first marked as unused, and deleted only if the mark has stood for an hour. Checking a file takes the mark off
its documents before it counts on them, so a publish either keeps a document or finds it gone, and needs no lock.
One that has been found in a version stays for good, and so do its vectors.
"""

from collections import defaultdict
from contextlib import suppress

from sqlalchemy import bindparam, delete, func, select, true, update

from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime.database import NOW, Database, insert
from ...runtime.errors import NotFound
from ...runtime.times import SECOND
from ...runtime.workspaces import sandbox_of
from ..rules.validation import contents_of
from . import drafts, versions, workspaces
from .tables import document_states as states
from .tables import documents

SWEEP_SECONDS = 600
UNUSED_SECONDS = 3_600

_UNPUBLISHED = (
    select(documents.c.workspace, documents.c.sha256)
    .select_from(documents.outerjoin(states))
    .where(states.c.is_published.is_not(true()))
)
_DOCUMENT = documents.c.workspace == bindparam("home"), documents.c.sha256 == bindparam("hash")
_NEW_STATE = (
    insert(states)
    .from_select(["workspace", "sha256"], select(documents.c.workspace, documents.c.sha256).where(*_DOCUMENT))
    .on_conflict_do_nothing()
)
_ONE = states.c.workspace == bindparam("home"), states.c.sha256 == bindparam("hash")
_PUBLISHED = update(states).where(*_ONE).values(is_published=true())
_MARK = update(states).where(*_ONE).values(unused_since=func.coalesce(states.c.unused_since, NOW))
_EXPIRE = delete(states).where(*_ONE, states.c.unused_since <= NOW - bindparam("age")).returning(states.c.sha256)
_DELETE = delete(documents).where(*_DOCUMENT)


async def sweep(database: Database) -> None:
    unpublished = defaultdict(set)
    for workspace, sha256 in await database.rows(_UNPUBLISHED):
        unpublished[workspace].add(sha256)
    for workspace, hashes in unpublished.items():
        # The draft is read first, since a document goes from there to a version.
        hashes -= _hashes_in((await drafts.get(database, workspace)).file)
        published = await _published(database, workspace, hashes)
        for sha256 in hashes:
            one = {"home": workspace, "hash": sha256}
            async with database.transaction() as queries:
                if sha256 not in published and await queries.row(_EXPIRE, **one, age=UNUSED_SECONDS * SECOND):
                    await queries.run(_DELETE, **one)
                else:
                    await queries.run(_NEW_STATE, **one)
                    await queries.run(_PUBLISHED if sha256 in published else _MARK, **one)


async def _published(database: Database, workspace: str, hashes: set[str]) -> set[str]:
    unseen = set(hashes)
    for name in (workspace, sandbox_of(workspace)):
        number = (await workspaces.get(database, name)).current_version
        with suppress(NotFound):  # A sandbox keeps only its latest.
            while unseen and number:
                unseen -= _hashes_in((await versions.get(database, name, number)).file)
                number -= 1
    return hashes - unseen


def _hashes_in(file: WorkspaceFile) -> set[str]:
    return {document.sha256 for document in contents_of(file)}
