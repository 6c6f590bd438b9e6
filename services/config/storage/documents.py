"""Documents, stored once in each workspace under the hash of their content."""

import asyncio
import hashlib
from dataclasses import dataclass, field

from sqlalchemy import Select, bindparam, select

from repasse.internal.v1.config_pb2 import ReadDocumentResponse
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime.database import Queries, among, insert
from ...runtime.errors import NotFound
from ..rules.extraction import Unreadable, extract_pages
from .tables import documents

_OWN = documents.c.workspace == bindparam("workspace")
_ONE = _OWN, documents.c.sha256 == bindparam("sha256")
_HELD = select(documents.c.sha256).where(_OWN, among(documents.c.sha256, "hashes"))
_CONTENT = select(documents.c.content).where(*_ONE)
_PAGES = select(documents.c.pages).where(*_ONE)
_ADD = insert(documents).on_conflict_do_nothing()


@dataclass
class Uploads:
    """What became of the documents in a file, by hash."""

    held: set[str] = field(default_factory=set)
    """Stored already, or in `new`."""
    new: dict[str, tuple[bytes, bytes]] = field(default_factory=dict)
    """The content and the serialised pages of those that wait to be stored."""
    unreadable: dict[str, str] = field(default_factory=dict)

    async def store(self, queries: Queries, workspace: str) -> None:
        for sha256, (content, pages) in self.new.items():
            await queries.run(_ADD, workspace=workspace, sha256=sha256, content=content, pages=pages)


async def take_out(queries: Queries, workspace: str, file: WorkspaceFile) -> Uploads:
    """Swaps each document's content in the file for its hash, and reads the text of those that are new."""
    listed = [document for base in file.knowledge for document in base.documents]
    sent = {}
    for document in listed:
        if content := document.content:
            document.sha256 = hashlib.sha256(content).hexdigest()
            document.ClearField("content")
            sent[document.sha256] = document.path, content
    rows = await queries.rows(_HELD, workspace=workspace, hashes=[document.sha256 for document in listed])
    uploads = Uploads(held={row["sha256"] for row in rows})
    for sha256, (path, content) in sent.items():
        if sha256 in uploads.held:
            continue
        try:
            pages = await asyncio.to_thread(extract_pages, path, content)
        except Unreadable as why:
            uploads.unreadable[sha256] = str(why)
        else:
            uploads.held.add(sha256)
            uploads.new[sha256] = content, ReadDocumentResponse(pages=pages).SerializeToString()
    return uploads


async def content_of(queries: Queries, workspace: str, sha256: str) -> bytes:
    return await _read(queries, _CONTENT, workspace, sha256)


async def pages_of(queries: Queries, workspace: str, sha256: str) -> ReadDocumentResponse:
    return ReadDocumentResponse.FromString(await _read(queries, _PAGES, workspace, sha256))


async def _read(queries: Queries, column: Select[tuple[bytes]], workspace: str, sha256: str) -> bytes:
    row = await queries.row(column, workspace=workspace, sha256=sha256)
    if row is None:
        raise NotFound(f"workspace {workspace!r} holds no document {sha256!r}", reason="DOCUMENT_NOT_FOUND")
    return bytes(row[0])
