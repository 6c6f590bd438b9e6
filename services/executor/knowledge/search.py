"""The indexes that this process holds. Each is built from config's documents when it is first searched.

A workspace builds one index at a time, in a worker, and searches one at a time, in a thread that nothing else uses.
"""

import asyncio
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from repasse.internal.v1.config_pb2 import ReadDocumentRequest
from repasse.v1.workspace_pb2 import KnowledgeBase

from ...runtime.cache import Cache
from ...runtime.errors import NotFound
from ...runtime.fair_limiter import FairLimiter
from ...runtime.rpc.peers import Peers
from ...runtime.workers.pool import OverLimit, Workers
from ...runtime.workspaces import owning_workspace
from ..models.meter import RunUsage
from ..models.providers import Providers
from .fusion import Scores
from .index import Document, Hit, Index, IndexKey, build
from .semantic import SemanticSearch, SemanticUnavailable

MAX_CHARS = 50_000_000
BUILD_SECONDS = 120.0
HELD_BYTES = 256_000_000
_ENTRY_BYTES = 250_000
"""What an index costs beside its data: its connection and its key."""
_REFUSAL_SECONDS = 600
_BUILDS, _SEARCHES = 3, 4

_WORKERS = Workers("indexes", slots=_BUILDS, megabytes=768)
_THREADS = ThreadPoolExecutor(_SEARCHES, "search")


class SemanticOptions(NamedTuple):
    model: str
    """The workspace's embedding model, if it has one."""
    run_usage: RunUsage


class Found(NamedTuple):
    hits: list[Hit]
    words_alone: str = ""
    """Why meaning had no part, though the workspace has an embedding model."""


class Unsearchable(Exception):
    """Says why an agent's documents have no index."""


class KnowledgeSearcher:
    def __init__(self, peers: Peers, providers: Providers) -> None:
        self._peers = peers
        self._semantic = SemanticSearch(peers, providers, self._index_of)
        self._indexes = Cache(self._load, size=HELD_BYTES, weigh=_weight)
        # Turns are limited already, so neither queue needs a limit of its own.
        self._builds = FairLimiter("indexes", slots=_BUILDS, each=1, max_waiting=sys.maxsize)
        self._searches = FairLimiter("searches", slots=_SEARCHES, each=1, max_waiting=sys.maxsize)

    async def search(
        self,
        workspace: str,
        bases: Sequence[KnowledgeBase],
        query: str,
        most: int,
        options: SemanticOptions | None = None,
    ) -> Found:
        """In one index for all the bases, since scores from separate ones do not compare. Raises Unsearchable."""
        listed = tuple((base.name, document.path, document.sha256) for base in bases for document in base.documents)
        index_key = IndexKey(owning_workspace(workspace), listed)
        index = await self._index_of(index_key)
        by_meaning: Callable[[], Scores] = dict
        words_alone = ""
        if options and options.model and query.strip():
            try:
                by_meaning = await self._semantic.ranking(options.run_usage, index_key, options.model, query)
            except SemanticUnavailable as why:
                words_alone = str(why)
        async with self._searches.slot(workspace):
            found = asyncio.wrap_future(_THREADS.submit(lambda: index.search(query, most, by_meaning())))
            try:
                return Found(await asyncio.shield(found), words_alone)
            except asyncio.CancelledError:
                # A thread cannot be cancelled, and until it ends it counts against its workspace.
                await asyncio.wait([found])
                raise

    async def _index_of(self, index_key: IndexKey) -> Index:
        if isinstance(index := await self._indexes.get(index_key), str):
            raise Unsearchable(index)
        return index

    async def _load(self, index_key: IndexKey) -> Index | str:
        """The index, or the limit that it passes. That is kept for a while, so that each search does not try again."""
        try:
            async with self._builds.slot(index_key.workspace):
                return Index(
                    await _WORKERS.run(index_key.workspace, BUILD_SECONDS, build, await self._documents(index_key))
                )
        except OverLimit as why:
            asyncio.get_running_loop().call_later(_REFUSAL_SECONDS, self._indexes.forget, index_key)
            return f"indexing the agent's documents {why}; give it fewer"

    async def _documents(self, index_key: IndexKey) -> list[Document]:
        workspace, listed = index_key
        documents, chars = [], 0
        for knowledge, path, sha256 in listed:
            request = ReadDocumentRequest(workspace=workspace, sha256=sha256)
            try:
                pages = list((await self._peers.config_internal.ReadDocument(request)).pages)
            except NotFound:
                raise Unsearchable(f"knowledge base {knowledge}: the document {path} is not stored") from None
            if (chars := chars + sum(map(len, pages))) > MAX_CHARS:
                raise OverLimit(f"reads more than the limit of {MAX_CHARS:,} characters")
            documents.append(Document(knowledge, path, pages))
        return documents


def _weight(index: Index | str) -> int:
    return _ENTRY_BYTES + (index.size if isinstance(index, Index) else 0)
