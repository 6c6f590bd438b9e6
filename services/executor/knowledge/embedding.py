"""Gives published documents their vectors, in the background. Config holds the work, and any executor takes it."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress

from repasse.internal.v1 import config_pb2 as pb

from ...extraction.passages import passages_of
from ...runtime.errors import RepasseError
from ...runtime.retry import while_unavailable
from ...runtime.rpc.peers import Peers
from ...runtime.tasks import Tasks
from ...runtime.workers.pool import OverLimit, Workers
from ...team.spending import CapReached
from ..models.dialogue import Fault, ModelError
from ..models.embeddings import MAX_TEXTS, Embedder, Vector
from ..models.meter import Meter, RunUsage
from ..models.providers import Providers, ProviderUnusable

log = logging.getLogger(__name__)

POLL_SECONDS = 2.0
TURN_SECONDS = 20.0
"""After so long on a document, its workspace goes to the back of the queue."""
_REQUEST_SECONDS = 60.0
_CLAIM_SECONDS = 110.0
"""Less than a lease."""
_CUT_SECONDS = 20.0
_SLOTS = 4
_KEYS_AT_ONCE = 2_000
_SHORTEST_CHARS = 100

_WORKERS = Workers("documents to embed", slots=1, megabytes=768)


class Embedding:
    def __init__(self, peers: Peers, providers: Providers, meter: Meter) -> None:
        self._peers, self._providers, self._meter = peers, providers, meter
        self._working = Tasks()
        self._working.every(POLL_SECONDS, self._poll)

    async def close(self) -> None:
        await self._working.stop()

    async def _poll(self) -> None:
        # The polling is one of the tasks.
        while len(self._working) <= _SLOTS and (job := await self._claim()):
            self._working.start(self._work_from(job))

    async def _claim(self) -> pb.EmbeddingJob | None:
        claimed = await self._peers.config_internal.ClaimEmbedding(pb.ClaimEmbeddingRequest())
        return claimed.job if claimed.HasField("job") else None

    async def _work_from(self, job: pb.EmbeddingJob | None) -> None:
        # If config is away, the lease ends by itself.
        with suppress(RepasseError):
            while job:
                await self._attempt(job)
                job = await self._claim()

    async def _attempt(self, job: pb.EmbeddingJob) -> None:
        outcome = pb.ReleaseEmbeddingRequest(job=job)
        try:
            async with asyncio.timeout(_CLAIM_SECONDS):
                run_usage = RunUsage(self._meter, job.workspace, "", await self._meter.spend_limits_of(job.workspace))
                run_usage.check()
                await _Claim(self._peers, self._providers.embedder_for(run_usage, job.model), outcome).work()
        except CapReached as why:
            outcome.error, outcome.capped = why.message, True
        except ModelError as error:
            outcome.error, outcome.retry_after_seconds = str(error), error.retry_after
        except (ProviderUnusable, RepasseError) as error:
            outcome.error = str(error)
        except OverLimit as why:
            outcome.error = f"cutting {job.path} {why}"
        except TimeoutError:
            outcome.error = f"the work took more than {_CLAIM_SECONDS:g} s"
        except Exception:
            log.exception("embedding a document of %s failed", job.workspace)
            outcome.error = "Repasse met a fault of its own; the executor's log has the details"
        finally:
            await self._peers.config_internal.ReleaseEmbedding(outcome, timeout=2)
        if outcome.error and not outcome.capped:
            # The cause may quote the document, so it goes to the trail and not here.
            log.warning("a document of %s could not be embedded with %s", job.workspace, job.model)


class _Claim:
    """One attempt at one document. Each batch is stored as it comes, so the next one goes on from there."""

    def __init__(self, peers: Peers, embedder: Embedder, outcome: pb.ReleaseEmbeddingRequest) -> None:
        self._config, self._embedder, self._outcome, self._job = peers.config_internal, embedder, outcome, outcome.job
        self._dimensions = 0

    async def work(self) -> None:
        job, end = self._job, time.monotonic() + TURN_SECONDS
        document = await self._config.ReadDocument(pb.ReadDocumentRequest(workspace=job.workspace, sha256=job.sha256))
        texts = await _WORKERS.run(job.workspace, _CUT_SECONDS, _texts_by_key, job.path, list(document.pages))
        keys, size = list(texts), MAX_TEXTS // 2
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            some = keys[start : start + _KEYS_AT_ONCE]
            request = pb.FindMissingVectorsRequest(workspace=job.workspace, model=job.model, keys=some)
            missing = await self._config.FindMissingVectors(request)
            self._dimensions = missing.dimensions
            for at in range(0, len(missing.keys), size):
                if self._outcome.advanced and time.monotonic() > end:
                    return
                await self._store({key: texts[key] for key in missing.keys[at : at + size]})
        self._outcome.done = True

    async def _store(self, passages: dict[str, list[str]]) -> None:
        if not self._dimensions:
            # The first vectors fix the size of all later ones, so two answers must agree on it.
            self._dimensions = len((await self._embed(["size"]))[0])
        texts = list(dict.fromkeys(text for parts in passages.values() for text in parts))
        by_text = dict(zip(texts, await self._embed(texts), strict=True))
        packed = await asyncio.to_thread(_pack, passages, by_text)
        request = pb.WriteVectorsRequest(workspace=self._job.workspace, model=self._job.model, vectors=packed)
        await while_unavailable(lambda: self._config.WriteVectors(request), 10)
        self._outcome.advanced = True

    async def _embed(self, texts: Sequence[str]) -> list[Vector]:
        """Servers word their limits in many ways, so any refused request is halved: first the texts, then a text."""
        try:
            return await self._embedder.embed(texts, "passages", _REQUEST_SECONDS, self._dimensions)
        except ModelError as error:
            is_least = len(texts) == 1 and len(texts[0]) < _SHORTEST_CHARS
            if is_least or error.fault not in (Fault.TOO_LONG, Fault.LASTING):
                raise
        if half := len(texts) // 2:
            return await self._embed(texts[:half]) + await self._embed(texts[half:])
        return await self._embed([texts[0][: len(texts[0]) // 2]])


def _texts_by_key(path: str, pages: list[str]) -> dict[str, list[str]]:
    return {passage.key: passage.to_embed for passage in passages_of(path, pages)}


def _pack(passages: dict[str, list[str]], by_text: dict[str, Vector]) -> dict[str, bytes]:
    from .vectors import pack

    return {key: pack([by_text[text] for text in parts]) for key, parts in passages.items()}
