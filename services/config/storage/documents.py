"""Documents, stored once in each workspace under the hash of their content. A shared file is one with no pages."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Select, bindparam, func, select, update

from repasse.internal.v1.config_pb2 import ReadDocumentResponse

from ...runtime.database import Database, Queries, among, insert
from ...runtime.errors import NotFound
from ...team.files import SIGNATURE_BYTES
from .tables import document_states as states
from .tables import documents

_OWN = documents.c.workspace == bindparam("workspace")
_ONE = _OWN, documents.c.sha256 == bindparam("sha256")
_HELD = (
    select(documents.c.sha256, states.c.unread, func.length(documents.c.pages))
    .select_from(documents.outerjoin(states))
    .where(_OWN, among(documents.c.sha256, "hashes"))
)
_KEEP = (
    update(states)
    .where(states.c.workspace == bindparam("home"), among(states.c.sha256, "hashes"), states.c.unused_since > 0)
    .values(unused_since=None)
)
_CONTENT = select(documents.c.content).where(*_ONE)
_PAGES = select(documents.c.pages).where(*_ONE)
_SAMPLES = select(
    documents.c.sha256, func.length(documents.c.content), func.substr(documents.c.content, 1, SIGNATURE_BYTES)
).where(_OWN, among(documents.c.sha256, "hashes"))
_ADD_BARE = insert(documents).on_conflict_do_nothing()
_NEW = insert(documents)
_ADD = _NEW.on_conflict_do_update(
    index_elements=list(documents.primary_key),
    set_={"pages": _NEW.excluded.pages},
    where=func.length(documents.c.pages) == 0,
)
_NEW_STATE = insert(states)
_NOTE = _NEW_STATE.on_conflict_do_update(
    index_elements=list(states.primary_key), set_={"unread": _NEW_STATE.excluded.unread}
)


class Extracted(NamedTuple):
    content: bytes
    pages: bytes
    """A serialised `ReadDocumentResponse`. Empty for a shared file, which is not read."""
    unread: list[str]
    """The parts that gave no text."""


async def hold(database: Database, workspace: str, hashes: list[str]) -> dict[str, list[str]]:
    """Keeps the sweep from these for a while. Gives those that the workspace has read, with their unread parts."""
    if not hashes:
        return {}
    await database.run(_KEEP, home=workspace, hashes=hashes)
    rows = await database.rows(_HELD, workspace=workspace, hashes=hashes)
    return {sha256: json.loads(unread) for sha256, unread, was_read in rows if was_read}


async def samples(database: Database, workspace: str, hashes: list[str]) -> dict[str, tuple[int, bytes]]:
    """The size and the first bytes of those that the workspace has."""
    rows = await database.rows(_SAMPLES, workspace=workspace, hashes=hashes) if hashes else []
    return {sha256: (size, bytes(start)) for sha256, size, start in rows}


async def add(queries: Queries, workspace: str, by_hash: Mapping[str, Extracted]) -> None:
    for sha256, (content, pages, unread) in by_hash.items():
        await queries.run(
            _ADD if pages else _ADD_BARE, workspace=workspace, sha256=sha256, content=content, pages=pages
        )
        if pages:
            await queries.run(_NOTE, workspace=workspace, sha256=sha256, unread=json.dumps(unread))


async def content_of(queries: Queries, workspace: str, sha256: str) -> bytes:
    return await _read(queries, _CONTENT, workspace, sha256)


async def pages_of(queries: Queries, workspace: str, sha256: str) -> ReadDocumentResponse:
    return ReadDocumentResponse.FromString(await _read(queries, _PAGES, workspace, sha256))


async def _read(queries: Queries, column: Select[tuple[bytes]], workspace: str, sha256: str) -> bytes:
    row = await queries.row(column, workspace=workspace, sha256=sha256)
    if row is None:
        raise NotFound(f"workspace {workspace!r} holds no document {sha256!r}", reason="DOCUMENT_NOT_FOUND")
    return bytes(row[0])
