"""Documents, stored once in each workspace under the hash of their content."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Select, bindparam, select

from repasse.internal.v1.config_pb2 import ReadDocumentResponse

from ...runtime.database import Queries, among, insert
from ...runtime.errors import NotFound
from .tables import documents

_OWN = documents.c.workspace == bindparam("workspace")
_ONE = _OWN, documents.c.sha256 == bindparam("sha256")
_HELD = select(documents.c.sha256).where(_OWN, among(documents.c.sha256, "hashes"))
_CONTENT = select(documents.c.content).where(*_ONE)
_PAGES = select(documents.c.pages).where(*_ONE)
_ADD = insert(documents).on_conflict_do_nothing()


class Extracted(NamedTuple):
    content: bytes
    pages: bytes
    """A serialised `ReadDocumentResponse`."""


async def held(queries: Queries, workspace: str, hashes: list[str]) -> set[str]:
    return {row["sha256"] for row in await queries.rows(_HELD, workspace=workspace, hashes=hashes)}


async def add(queries: Queries, workspace: str, by_hash: Mapping[str, Extracted]) -> None:
    for sha256, (content, pages) in by_hash.items():
        await queries.run(_ADD, workspace=workspace, sha256=sha256, content=content, pages=pages)


async def content_of(queries: Queries, workspace: str, sha256: str) -> bytes:
    return await _read(queries, _CONTENT, workspace, sha256)


async def pages_of(queries: Queries, workspace: str, sha256: str) -> ReadDocumentResponse:
    return ReadDocumentResponse.FromString(await _read(queries, _PAGES, workspace, sha256))


async def _read(queries: Queries, column: Select[tuple[bytes]], workspace: str, sha256: str) -> bytes:
    row = await queries.row(column, workspace=workspace, sha256=sha256)
    if row is None:
        raise NotFound(f"workspace {workspace!r} holds no document {sha256!r}", reason="DOCUMENT_NOT_FOUND")
    return bytes(row[0])
