"""Sends requests through a provider's official SDK, and turns every way of failing into a ModelError."""

import json
from collections.abc import Callable
from importlib import import_module
from typing import Any

from ..text import as_text, clean
from .dialogue import Fault, Json, ModelError, Response
from .refusals import refusal, status_of

_LEAST_KEY_CHARS = 8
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
            raise refusal(error.status_code, self._without_key(error.response.text), error.response.headers) from None
        except Exception as error:
            # The SDKs let some of aiohttp's errors through. Their text may quote the operator's URL, so it stays out.
            cause = type(error.__cause__ or error).__name__
            raise ModelError(f"the connection to the provider failed ({cause})", Fault.OUTAGE) from None
        try:
            parsed = json.loads(answer)
            if parsed.get("error"):
                raise self.error_in(parsed["error"])
            return read(parsed)
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            raise ModelError("the provider's answer is malformed", Fault.GARBLED) from None

    async def close(self) -> None:
        await self._client.close()

    def error_in(self, error: object) -> ModelError:
        """Gateways, and the Responses API, report errors under status 200."""
        return refusal(status_of(error), self._without_key(as_text(error)), {}, "the provider reported an error")

    def _without_key(self, text: str) -> str:
        # A server that takes no key is given any text, such as `x`, which is no secret and may be part of any word.
        return clean(text).replace(self._key, "[key]") if len(self._key) >= _LEAST_KEY_CHARS else clean(text)
