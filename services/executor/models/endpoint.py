"""Sends requests through a provider's official SDK, and turns every way of failing into a ModelError.

Every request to a provider leaves from here, so here it is counted, or stopped with CapReached.
"""

import asyncio
import json
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from io import BytesIO
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

import httpx2

from ...runtime.settings import Provider
from ...team.prices import Usage
from ...team.templates import as_text
from ..text import clean
from .dialogue import Fault, Json, ModelError
from .http_client import ProviderClient
from .meter import ModelUsage, RequestUsage
from .provider_errors import refusal, status_of
from .usage import estimate_of_audio, estimate_of_text, seconds_in_usage, usage_in

Answer = TypeVar("Answer")

_MIN_SECRET_CHARS = 8
_LIMIT_FIELDS = "max_tokens", "max_completion_tokens", "max_output_tokens"
_VOICE_BYTES_A_SECOND = 2_000
_GATEWAY_TIMEOUTS = 504, 524
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Endpoint:
    def __init__(self, name: str, api: str, provider: Provider, key: str) -> None:
        # An SDK takes seconds to import, so only those of the providers in use are loaded.
        maker = "anthropic" if api == "anthropic" else "openai"
        self._sdk = import_module(maker)
        kind = self._sdk.AsyncAnthropic if api == "anthropic" else self._sdk.AsyncOpenAI
        headers = {header: value.get_secret_value() for header, value in provider.extra_headers.items()}
        # The SDKs would add a request's path to the end of the URL's query.
        url = urlsplit(provider.base_url or os.getenv(f"{maker.upper()}_BASE_URL") or "")
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        is_makers = name == maker or url.hostname == f"api.{maker}.com"
        with nullcontext() if is_makers else _without_variables(f"{maker.upper()}_"):
            # The run has the timeout and the retries: the SDK's is per read, and its retries would go uncounted.
            self._client = kind(
                api_key=key,
                base_url=url._replace(query="").geturl() or None,
                default_query=query,
                timeout=None,
                max_retries=0,
                default_headers={"Accept-Encoding": "identity"} | headers,
                http_client=ProviderClient(),
            )
        # A whole URL saves the SDK joining the two, which parses each again.
        self._base_url = str(self._client.base_url).rstrip("/")
        secrets = (key, *headers.values(), *(value for field, value in query.items() if field != "api-version"))
        # A server that takes no key is given any text, such as `x`, which is no secret and may be part of any word.
        self._secrets = [secret for secret in secrets if len(secret) >= _MIN_SECRET_CHARS]

    async def post(
        self, model_usage: ModelUsage, path: str, body: Json, read: Callable[[Any, Usage], Answer]
    ) -> Answer:
        """`read` may assume the API's shape: whatever it trips on is a malformed answer."""
        request_usage, content = model_usage.start_request(), _encode(body).encode()
        options = {"headers": {"Content-Length": str(len(content))}}
        # The typed methods would walk the request and build models of the response, at twice the cost.
        request = self._client.post(
            self._base_url + path, cast_to=bytes, content=_Body(content, request_usage), options=options
        )
        start = time.monotonic()

        def estimate(answer: bytes | None) -> None:
            limit = next(filter(None, map(body.get, _LIMIT_FIELDS)), None) if model_usage.work == "chat" else 0
            request_usage.estimated(estimate_of_text(content, answer, time.monotonic() - start, limit), None)

        return await self._answer(request, request_usage, read, estimate)

    async def transcribe(
        self,
        model_usage: ModelUsage,
        file: tuple[str, bytes, str],
        seconds: float,
        read: Callable[[Any, Usage], Answer],
    ) -> Answer:
        """`file` is a name, the audio and its type. `seconds` is its length, if that is known."""
        request_usage, model, (name, audio, kind) = (
            model_usage.start_request(),
            model_usage.model.partition("/")[2],
            file,
        )

        async def ask() -> bytes:
            create = self._client.audio.transcriptions.with_raw_response.create
            answer = await create(model=model, file=(name, _Audio(audio, request_usage), kind), response_format="json")
            return bytes(answer.http_response.content)

        def estimate(_: bytes | None) -> None:
            length = seconds or len(audio) / _VOICE_BYTES_A_SECOND
            request_usage.estimated(estimate_of_audio(length), length)

        return await self._answer(ask(), request_usage, read, estimate, seconds)

    async def _answer(
        self,
        request: Awaitable[bytes],
        request_usage: RequestUsage,
        read: Callable[[Any, Usage], Answer],
        estimate: Callable[[bytes | None], None],
        seconds: float | None = None,
    ) -> Answer:
        """`estimate` charges for a request that the provider may have worked on, and whose usage is unknown."""
        try:
            answer = await request
        except asyncio.CancelledError:
            estimate(None)
            raise
        except self._sdk.APIStatusError as error:
            if error.status_code in _GATEWAY_TIMEOUTS:
                estimate(None)
            raise refusal(error.status_code, self._without_key(error.response.text), error.response.headers) from None
        except Exception as error:
            estimate(None)
            if isinstance(cause := error.__cause__ or error, ModelError):
                raise cause from None
            # The text of aiohttp's errors may quote the operator's URL, so it stays out.
            raise ModelError(f"the connection to the provider failed ({type(cause).__name__})", Fault.OUTAGE) from None
        try:
            parsed = json.loads(answer)
            usage, failed = usage_in(report := parsed.get("usage")), parsed.get("error")
            # A response that is of no use to us is billed all the same.
            length = None if seconds is None or failed else seconds_in_usage(report) or seconds
            reported = request_usage.used(usage, length)
            if failed:
                raise self.error_in(failed)
            if not reported:
                estimate(answer)
            return read(parsed, usage)
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            raise ModelError("the provider's answer is malformed", Fault.GARBLED) from None

    async def close(self) -> None:
        await self._client.close()

    def error_in(self, error: object) -> ModelError:
        """Gateways, and the Responses API, report errors under status 200."""
        return refusal(status_of(error), self._without_key(as_text(error)), {}, "the provider reported an error")

    def _without_key(self, text: str) -> str:
        text = clean(text)
        for secret in self._secrets:
            text = text.replace(secret, "[key]")
        return text


class _Body(httpx2.AsyncByteStream):
    """It is read once there is a connection, so a request that is refused or cancelled before that is not counted."""

    def __init__(self, content: bytes, request_usage: RequestUsage) -> None:
        self._content, self._charge = content, request_usage

    async def __aiter__(self) -> AsyncIterator[bytes]:
        self._charge.sent()
        yield self._content


class _Audio(BytesIO):
    """As `_Body`, for a form's file."""

    def __init__(self, content: bytes, request_usage: RequestUsage) -> None:
        super().__init__(content)
        self._charge = request_usage

    def read(self, size: int | None = -1, /) -> bytes:
        self._charge.sent()
        return super().read(size)


@contextmanager
def _without_variables(prefix: str) -> Iterator[None]:
    """An SDK turns its maker's variables, such as `OPENAI_ORG_ID`, into headers, and has no switch against it."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(prefix)}
    try:
        yield
    finally:
        os.environ.update(hidden)
