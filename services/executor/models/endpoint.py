"""Sends requests through a provider's official SDK, and turns every way of failing into a ModelError."""

import json
import math
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from ..text import clean
from .dialogue import Json, ModelError, Response

_MOST_ERROR_CHARS = 500
_OUT_OF_CREDIT = ("insufficient_quota", "spend_limit", "spend limit")
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Endpoint:
    def __init__(self, api: str, base_url: str | None, key: str) -> None:
        # An SDK takes seconds to import, so only those of the providers in use are loaded.
        self._sdk = import_module("anthropic" if api == "anthropic" else "openai")
        self._key = key
        # To aiohttp, 0 is no limit and None is 100. The router already bounds the turns in flight.
        limits = import_module("httpx2").Limits(max_connections=0, keepalive_expiry=30)
        kind = self._sdk.AsyncAnthropic if api == "anthropic" else self._sdk.AsyncOpenAI
        # The run has the timeout and the retries: the SDK's timeout is per read, and its retries would go uncounted.
        self._client = kind(
            api_key=key,
            base_url=base_url,
            timeout=None,
            max_retries=0,
            http_client=self._sdk.DefaultAioHttpClient(limits=limits, timeout=None, follow_redirects=False),
        )

    async def post(self, path: str, body: Json, read: Callable[[Any], Response]) -> Response:
        """`read` may assume the API's shape: whatever it trips on is a malformed answer."""
        try:
            # The typed methods would walk the request and build models of the response, at twice the cost.
            answer = await self._client.post(path, cast_to=bytes, content=_encode(body).encode())
        except self._sdk.APIStatusError as error:
            raise self._refusal(error.status_code, error.response.text, error.response.headers) from None
        except Exception as error:
            # The SDKs let some of aiohttp's errors through. Their text may quote the operator's URL, so it stays out.
            cause = type(error.__cause__ or error).__name__
            raise ModelError(f"the connection to the provider failed ({cause})", transient=True) from None
        try:
            return read(json.loads(answer))
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            excerpt = self._excerpt(answer.decode(errors="replace"))
            raise ModelError(f"the provider's answer is malformed{_error_in(excerpt)}", transient=True) from None

    async def close(self) -> None:
        await self._client.close()

    def _refusal(self, status: int, body: str, headers: Mapping[str, str]) -> ModelError:
        if status == 401:
            # Providers quote part of a wrong key.
            return ModelError("the provider answered 401: it does not accept the operator's API key")
        spent = any(sign in body.lower() for sign in _OUT_OF_CREDIT)
        return ModelError(
            f"the provider answered {status}: {self._excerpt(body)}",
            transient=(status in (408, 409, 429) and not spent) or status >= 500,
            retry_after=_retry_after(headers),
        )

    def _excerpt(self, body: str) -> str:
        return " ".join(clean(body).replace(self._key, "[key]")[:_MOST_ERROR_CHARS].split())


def _error_in(excerpt: str) -> str:
    """Gateways report errors under status 200. Any other body may hold the model's text, which is not an error's."""
    return f": {excerpt}" if excerpt.replace(" ", "").startswith(('{"error"', '{"type":"error"')) else ""


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        try:
            seconds = float(headers.get(name, "")) * unit
        except ValueError:
            continue
        if 0 <= seconds < math.inf:
            return seconds
    return None
