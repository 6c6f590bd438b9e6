"""What a search by meaning needs: the passages' vectors, from config, and the query's, from the provider."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from repasse.internal.v1.config_pb2 import CheckEmbeddingsRequest, ReadVectorsRequest

from ...runtime.cache import Cache
from ...runtime.errors import RepasseError
from ...runtime.fair_limiter import FairLimiter
from ...runtime.rpc.peers import Peers
from ...team.spending import CapReached
from ..models.dialogue import Fault, ModelError
from ..models.meter import RunUsage
from ..models.providers import Providers, ProviderUnusable
from .fusion import Scores
from .index import Index, IndexKey

if TYPE_CHECKING:
    from .vectors import Vectors

HELD_BYTES = 256_000_000
QUERY_SECONDS = 2.0
LOAD_SECONDS = 1.0
"""How long a search waits for vectors that are on their way into memory."""
RECHECK_SECONDS = 2.0
_ENTRY_BYTES = 250_000
_KEYS_AT_ONCE = 500


class SemanticUnavailable(Exception):
    """Says why a search cannot be semantic."""


class SemanticSearch:
    def __init__(self, peers: Peers, providers: Providers, index_of: Callable[[IndexKey], Awaitable[Index]]) -> None:
        self._config, self._providers, self._index_of = peers.config_internal, providers, index_of
        self._vectors = Cache(self._load, size=HELD_BYTES, weigh=_weight)
        self._loads = FairLimiter("loads of vectors", slots=2, each=1, max_waiting=sys.maxsize)

    async def ranking(self, run_usage: RunUsage, index_key: IndexKey, model: str, query: str) -> Callable[[], Scores]:
        """A function that ranks the passages, and blocks. Raises WordsAlone."""
        try:
            embedder = self._providers.embedder_for(run_usage, model)
            async with asyncio.timeout(LOAD_SECONDS):
                vectors = await self._vectors.get((index_key, model))
        except ProviderUnusable as why:
            raise SemanticUnavailable(str(why)) from None
        except TimeoutError:
            raise SemanticUnavailable("the vectors are being loaded") from None
        if isinstance(vectors, str):
            raise SemanticUnavailable(vectors)
        health, workspace = self._providers.health, run_usage.workspace
        if not health.admits(model, workspace):
            raise SemanticUnavailable(f"{model} is down")
        try:
            (wanted,) = await embedder.embed([query], "query", QUERY_SECONDS, vectors.dimensions)
        except CapReached:
            raise SemanticUnavailable("the workspace has reached its monthly cap") from None
        except ModelError as error:
            if error.fault is Fault.OUTAGE:
                health.failed(model, workspace)
            raise SemanticUnavailable(f"{model} failed: {error}") from None
        health.answered(model)
        return partial(vectors.nearest, wanted)

    async def _load(self, key: tuple[IndexKey, str]) -> "Vectors | str":
        """The vectors, or why there are none. That is kept for a moment, so that each search does not ask again."""
        try:
            await self._check(*key)
            async with self._loads.slot(key[0].workspace):
                return await self._read(*key)
        except (SemanticUnavailable, RepasseError) as why:
            asyncio.get_running_loop().call_later(RECHECK_SECONDS, self._vectors.forget, key)
            return (
                str(why)
                if isinstance(why, SemanticUnavailable)
                else f"config did not give the vectors ({why.code.name})"
            )

    async def _check(self, index_key: IndexKey, model: str) -> None:
        hashes = {sha256 for _, _, sha256 in index_key.documents}
        request = CheckEmbeddingsRequest(workspace=index_key.workspace, model=model, sha256s=hashes)
        state = await self._config.CheckEmbeddings(request)
        if state.unfinished:
            cause = f"; the last attempt failed: {state.error}" if state.error else ""
            mend = "; publish again to retry" if state.given_up else ""
            raise SemanticUnavailable(
                f"the vectors of {state.unfinished} of {len(hashes)} documents are not ready{mend}{cause}"
            )

    async def _read(self, index_key: IndexKey, model: str) -> "Vectors":
        index, packed, dimensions = await self._index_of(index_key), bytearray(), 0
        for start in range(0, index.passages, _KEYS_AT_ONCE):
            keys = await asyncio.to_thread(index.keys, start, _KEYS_AT_ONCE)
            request = ReadVectorsRequest(workspace=index_key.workspace, model=model, keys=keys)
            found = list((await self._config.ReadVectors(request)).vectors)
            dimensions = dimensions or len(found[0])
            if not dimensions or set(map(len, found)) != {dimensions}:
                raise SemanticUnavailable("some passages have no vector")
            if index.passages * dimensions * 9 // 8 > HELD_BYTES:
                raise SemanticUnavailable(
                    f"the vectors take more than the limit of {HELD_BYTES:,} bytes; give fewer documents"
                )
            packed += b"".join(found)
        return await asyncio.to_thread(_arrange, packed, dimensions)


def _arrange(packed: bytearray, dimensions: int) -> "Vectors":
    from .vectors import Vectors

    return Vectors(packed, dimensions)


def _weight(vectors: "Vectors | str") -> int:
    return _ENTRY_BYTES + (0 if isinstance(vectors, str) else vectors.size)
