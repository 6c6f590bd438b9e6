"""The indexes that this process holds. Each is built from config's documents when it is first searched."""

import asyncio
from collections.abc import Sequence

from repasse.internal.v1.config_pb2 import ReadDocumentRequest
from repasse.v1.workspace_pb2 import KnowledgeBase

from ...runtime.cache import Cache
from ...runtime.errors import NotFound
from ...runtime.rpc.peers import Peers
from .index import Document, Index

_MOST_INDEXES = 128

_Key = tuple[str, tuple[tuple[str, str, str], ...]]
"""A workspace, and the knowledge base, path and hash of each document."""


class Library:
    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self._indexes = Cache(self._build, size=_MOST_INDEXES)

    async def index_of(self, workspace: str, bases: Sequence[KnowledgeBase]) -> Index:
        """One index for all the bases, since scores from separate ones do not compare. Raises NotFound."""
        listed = tuple((base.name, document.path, document.sha256) for base in bases for document in base.documents)
        return await self._indexes.get((workspace, listed))

    async def _build(self, key: _Key) -> Index:
        workspace, listed = key
        documents = []
        for knowledge, path, sha256 in listed:
            request = ReadDocumentRequest(workspace=workspace, sha256=sha256)
            try:
                found = await self._peers.config_internal.ReadDocument(request)
            except NotFound:
                raise NotFound(f"knowledge base {knowledge}: the document {path} is not stored") from None
            documents.append(Document(knowledge, path, found.pages))
        return await asyncio.to_thread(Index, documents)
