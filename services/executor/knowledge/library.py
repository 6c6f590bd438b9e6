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
from ...runtime.fair_limiter import Shares
from ...runtime.rpc.peers import Peers
from ...runtime.workers.pool import OverLimit, Workers
from ...runtime.workspaces import home_of
from ..models.meter import Tab
from ..models.providers import Providers
from .fusion import Scores
from .index import Document, Hit, Index, Shelf, build
from .semantic import Meaning, WordsAlone

MOST_CHARS = 50_000_000
BUILD_SECONDS = 120.0
HELD_BYTES = 256_000_000
_ENTRY_BYTES = 250_000
"""What an index costs beside its data: its connection and its key."""
_REFUSAL_SECONDS = 600
_BUILDS, _SEARCHES = 3, 4

_WORKERS = Workers("indexes", places=_BUILDS, megabytes=768)
_THREADS = ThreadPoolExecutor(_SEARCHES, "search")


class ByMeaning(NamedTuple):
    model: str
    """The workspace's embedding model, if it has one."""
    tab: Tab


class Found(NamedTuple):
    hits: list[Hit]
    words_alone: str = ""
    """Why meaning had no part, though the workspace has an embedding model."""


class Unsearchable(Exception):
    """Says why an agent's documents have no index."""


class Library:
    def __init__(self, peers: Peers, providers: Providers) -> None:
        self._peers = peers
        self._meaning = Meaning(peers, providers, self._index_of)
        self._indexes = Cache(self._load, size=HELD_BYTES, weigh=_weight)
        # Turns are limited already, so neither queue needs a limit of its own.
        self._builds = Shares("indexes", places=_BUILDS, each=1, most_waiting=sys.maxsize)
        self._searches = Shares("searches", places=_SEARCHES, each=1, most_waiting=sys.maxsize)

    async def search(
        self, workspace: str, bases: Sequence[KnowledgeBase], query: str, most: int, meaning: ByMeaning | None = None
    ) -> Found:
        """In one index for all the bases, since scores from separate ones do not compare. Raises Unsearchable."""
        listed = tuple((base.name, document.path, document.sha256) for base in bases for document in base.documents)
        shelf = Shelf(home_of(workspace), listed)
        index = await self._index_of(shelf)
        by_meaning: Callable[[], Scores] = dict
        words_alone = ""
        if meaning and meaning.model and query.strip():
            try:
                by_meaning = await self._meaning.ranking(meaning.tab, shelf, meaning.model, query)
            except WordsAlone as why:
                words_alone = str(why)
        async with self._searches.place(workspace):
            found = asyncio.wrap_future(_THREADS.submit(lambda: index.search(query, most, by_meaning())))
            try:
                return Found(await asyncio.shield(found), words_alone)
            except asyncio.CancelledError:
                # A thread cannot be cancelled, and until it ends it counts against its workspace.
                await asyncio.wait([found])
                raise

    async def _index_of(self, shelf: Shelf) -> Index:
        if isinstance(index := await self._indexes.get(shelf), str):
            raise Unsearchable(index)
        return index

    async def _load(self, shelf: Shelf) -> Index | str:
        """The index, or the limit that it passes. That is kept for a while, so that each search does not try again."""
        try:
            async with self._builds.place(shelf.workspace):
                return Index(await _WORKERS.run(shelf.workspace, BUILD_SECONDS, build, await self._documents(shelf)))
        except OverLimit as why:
            asyncio.get_running_loop().call_later(_REFUSAL_SECONDS, self._indexes.forget, shelf)
            return f"indexing the agent's documents {why}; give it fewer"

    async def _documents(self, shelf: Shelf) -> list[Document]:
        workspace, listed = shelf
        documents, chars = [], 0
        for knowledge, path, sha256 in listed:
            request = ReadDocumentRequest(workspace=workspace, sha256=sha256)
            try:
                pages = list((await self._peers.config_internal.ReadDocument(request)).pages)
            except NotFound:
                raise Unsearchable(f"knowledge base {knowledge}: the document {path} is not stored") from None
            if (chars := chars + sum(map(len, pages))) > MOST_CHARS:
                raise OverLimit(f"reads more than the limit of {MOST_CHARS:,} characters")
            documents.append(Document(knowledge, path, pages))
        return documents


def _weight(index: Index | str) -> int:
    return _ENTRY_BYTES + (index.size if isinstance(index, Index) else 0)
