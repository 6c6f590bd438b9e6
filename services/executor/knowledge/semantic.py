"""What a search by meaning needs: the passages' vectors, from config, and the query's, from the provider."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from repasse.internal.v1.config_pb2 import CheckEmbeddingsRequest, ReadVectorsRequest

from ...runtime.cache import Cache
from ...runtime.errors import RepasseError
from ...runtime.fair_limiter import Shares
from ...runtime.rpc.peers import Peers
from ...team.spending import CapReached
from ..models.dialogue import Fault, ModelError
from ..models.meter import Tab
from ..models.providers import Providers, ProviderUnusable
from .fusion import Scores
from .index import Index, Shelf

if TYPE_CHECKING:
    from .vectors import Vectors

HELD_BYTES = 256_000_000
QUERY_SECONDS = 2.0
LOAD_SECONDS = 1.0
"""How long a search waits for vectors that are on their way into memory."""
RECHECK_SECONDS = 2.0
_ENTRY_BYTES = 250_000
_KEYS_AT_ONCE = 500


class WordsAlone(Exception):
    """Says why a search goes without meaning."""


class Meaning:
    def __init__(self, peers: Peers, providers: Providers, index_of: Callable[[Shelf], Awaitable[Index]]) -> None:
        self._config, self._providers, self._index_of = peers.config_internal, providers, index_of
        self._vectors = Cache(self._load, size=HELD_BYTES, weigh=_weight)
        self._loads = Shares("loads of vectors", places=2, each=1, most_waiting=sys.maxsize)

    async def ranking(self, tab: Tab, shelf: Shelf, model: str, query: str) -> Callable[[], Scores]:
        """A function that ranks the passages, and blocks. Raises WordsAlone."""
        try:
            embedder = self._providers.embedder_for(tab, model)
            async with asyncio.timeout(LOAD_SECONDS):
                vectors = await self._vectors.get((shelf, model))
        except ProviderUnusable as why:
            raise WordsAlone(str(why)) from None
        except TimeoutError:
            raise WordsAlone("the vectors are being loaded") from None
        if isinstance(vectors, str):
            raise WordsAlone(vectors)
        health, workspace = self._providers.health, tab.workspace
        if not health.admits(model, workspace):
            raise WordsAlone(f"{model} is down")
        try:
            (wanted,) = await embedder.embed([query], "query", QUERY_SECONDS, vectors.dimensions)
        except CapReached:
            raise WordsAlone("the workspace has reached its monthly cap") from None
        except ModelError as error:
            if error.fault is Fault.OUTAGE:
                health.failed(model, workspace)
            raise WordsAlone(f"{model} failed: {error}") from None
        health.answered(model)
        return partial(vectors.nearest, wanted)

    async def _load(self, key: tuple[Shelf, str]) -> "Vectors | str":
        """The vectors, or why there are none. That is kept for a moment, so that each search does not ask again."""
        try:
            await self._check(*key)
            async with self._loads.place(key[0].workspace):
                return await self._read(*key)
        except (WordsAlone, RepasseError) as why:
            asyncio.get_running_loop().call_later(RECHECK_SECONDS, self._vectors.forget, key)
            return str(why) if isinstance(why, WordsAlone) else f"config did not give the vectors ({why.code.name})"

    async def _check(self, shelf: Shelf, model: str) -> None:
        hashes = {sha256 for _, _, sha256 in shelf.documents}
        request = CheckEmbeddingsRequest(workspace=shelf.workspace, model=model, sha256s=hashes)
        state = await self._config.CheckEmbeddings(request)
        if state.unfinished:
            cause = f"; the last attempt failed: {state.error}" if state.error else ""
            mend = "; publish again to retry" if state.given_up else ""
            raise WordsAlone(f"the vectors of {state.unfinished} of {len(hashes)} documents are not ready{mend}{cause}")

    async def _read(self, shelf: Shelf, model: str) -> "Vectors":
        index, packed, dimensions = await self._index_of(shelf), bytearray(), 0
        for start in range(0, index.passages, _KEYS_AT_ONCE):
            keys = await asyncio.to_thread(index.keys, start, _KEYS_AT_ONCE)
            request = ReadVectorsRequest(workspace=shelf.workspace, model=model, keys=keys)
            found = list((await self._config.ReadVectors(request)).vectors)
            dimensions = dimensions or len(found[0])
            if not dimensions or set(map(len, found)) != {dimensions}:
                raise WordsAlone("some passages have no vector")
            if index.passages * dimensions * 9 // 8 > HELD_BYTES:
                raise WordsAlone(f"the vectors take more than the limit of {HELD_BYTES:,} bytes; give fewer documents")
            packed += b"".join(found)
        return await asyncio.to_thread(_arrange, packed, dimensions)


def _arrange(packed: bytearray, dimensions: int) -> "Vectors":
    from .vectors import Vectors

    return Vectors(packed, dimensions)


def _weight(vectors: "Vectors | str") -> int:
    return _ENTRY_BYTES + (0 if isinstance(vectors, str) else vectors.size)
