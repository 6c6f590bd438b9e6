"""OpenAI's embeddings API, which Ollama, vLLM, llama.cpp and gateways also speak."""

import asyncio
import base64
import math
from array import array
from collections.abc import Sequence
from typing import Any, TypeAlias

from prometheus_client import Counter

from ...team.prices import Usage
from ...team.spending import CapReached
from .dialogue import Fault, ModelError
from .endpoint import Endpoint
from .meter import ModelUsage

Vector: TypeAlias = "array[float]"

MAX_TEXTS = 32
"""In a request. OpenAI takes 2,048 and 300,000 tokens, but Text Embeddings Inference takes 32 by default."""
MAX_DIMENSIONS = 8_192

_CALLS = Counter(
    "repasse_embedding_calls",
    "Requests to embedding models. `purpose` is `passages` or `query`, and `outcome` is as for other models",
    ["provider", "purpose", "outcome"],
)
_TOKENS = Counter("repasse_embedding_tokens", "Tokens that providers reported for embeddings", ["provider", "purpose"])


class Embedder:
    def __init__(self, endpoint: Endpoint, model_usage: ModelUsage) -> None:
        self._endpoint, self._model_usage = endpoint, model_usage
        self._provider, self._model = model_usage.provider, model_usage.model.partition("/")[2]

    async def embed(self, texts: Sequence[str], purpose: str, seconds: float, dimensions: int = 0) -> list[Vector]:
        """A vector for each text, all of one size, which is `dimensions` if that is given. Raises ModelError."""
        body = {"model": self._model, "input": texts, "encoding_format": "base64"}
        outcome = "cancelled"
        try:
            async with asyncio.timeout(seconds):
                vectors, used = await self._endpoint.post(self._model_usage, "/embeddings", body, _read)
            _TOKENS.labels(self._provider, purpose).inc(used)
            _check(vectors, len(texts), dimensions)
        except TimeoutError:
            outcome = "timeout"
            raise ModelError(f"the provider gave no answer within {seconds:g} s", Fault.OUTAGE) from None
        except CapReached:
            outcome = ""
            raise
        except ModelError as error:
            outcome = "error"
            # llama.cpp refuses a text longer than its batch with 500.
            if "too large to process" in str(error):
                error.fault = Fault.TOO_LONG
            raise
        else:
            outcome = "ok"
            return vectors
        finally:
            if outcome:
                _CALLS.labels(self._provider, purpose, outcome).inc()


def _read(answer: Any, usage: Usage) -> tuple[list[Vector], int]:
    # Gemini leaves out an index of 0.
    by_index = {item.get("index") or 0: item["embedding"] for item in answer["data"]}
    return [_vector(by_index[at]) for at in range(len(answer["data"]))], usage.input


def _vector(given: str | list[float]) -> Vector:
    """Some servers answer with numbers, whatever they are asked for."""
    try:
        return array("f", base64.b64decode(given, validate=True) if isinstance(given, str) else given)
    except OverflowError:
        return array("f", [math.inf])


def _check(vectors: list[Vector], count: int, dimensions: int) -> None:
    if len(vectors) != count:
        raise ModelError(f"the provider gave {len(vectors)} vectors for {count} texts", Fault.GARBLED)
    expected = dimensions or min(len(vectors[0]), MAX_DIMENSIONS)
    for vector in vectors:
        if len(vector) != expected:
            raise ModelError(f"the provider gave a vector of {len(vector)} dimensions, not {expected}", Fault.GARBLED)
        if not 0 < math.hypot(*vector) < math.inf:
            raise ModelError("the provider gave a vector that is zero or not finite", Fault.GARBLED)
