"""Sends the requests that a provider's SDK builds, and turns every way of failing into a ModelError.

Every request to a provider leaves from here, so here it is counted, or stopped with CapReached.
"""

import asyncio
import json
import os
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

import httpx2

from ...runtime.cache import Cache
from ...runtime.settings import Provider
from ...team.prices import Usage
from ...team.templates import as_text
from ..text import clean
from .dialogue import Fault, Json, ModelError
from .http_client import HttpResponse, PreparedRequest, ProviderClient, dry_run_client
from .meter import ModelUsage, RequestUsage
from .provider_errors import refusal, status_of
from .usage import estimate_of_audio, estimate_of_text, seconds_in_usage, usage_in

Answer = TypeVar("Answer")

_MIN_SECRET_CHARS = 8
_MAX_PATHS = 10
_LIMIT_FIELDS = "max_tokens", "max_completion_tokens", "max_output_tokens"
_VOICE_BYTES_A_SECOND = 2_000
_GATEWAY_TIMEOUTS = 504, 524
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Endpoint:
    def __init__(self, name: str, api: str, provider: Provider, key: str) -> None:
        # An SDK takes seconds to import, so only those of the providers in use are loaded.
        maker = "anthropic" if api == "anthropic" else "openai"
        sdk = import_module(maker)
        kind = sdk.AsyncAnthropic if api == "anthropic" else sdk.AsyncOpenAI
        headers = {header: value.get_secret_value() for header, value in provider.extra_headers.items()}
        # The SDKs would add a request's path to the end of the URL's query.
        url = urlsplit(provider.base_url or os.getenv(f"{maker.upper()}_BASE_URL") or "")
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        is_makers = name == maker or url.hostname == f"api.{maker}.com"
        with nullcontext() if is_makers else _without_variables(f"{maker.upper()}_"):
            self._sdk = kind(
                api_key=key,
                base_url=url._replace(query="", path=url.path.rstrip("/")).geturl() or None,
                default_query=query,
                timeout=None,
                default_headers={"Accept-Encoding": "identity"},
                http_client=dry_run_client(),
            )
        self._client, self._prepared = ProviderClient(), Cache(self._prepare, size=_MAX_PATHS)
        self._extra_headers = headers
        secrets = (key, *headers.values(), *(value for field, value in query.items() if field != "api-version"))
        # A server that takes no key is given any text, such as `x`, which is no secret and may be part of any word.
        self._secrets = [secret for secret in secrets if len(secret) >= _MIN_SECRET_CHARS]

    async def post(
        self, model_usage: ModelUsage, path: str, body: Json, read: Callable[[Any, Usage], Answer]
    ) -> Answer:
        """`read` may assume the API's shape: whatever it trips on is a malformed answer."""
        request_usage, content = model_usage.start_request(), _encode(body).encode()
        start = time.monotonic()

        async def ask() -> HttpResponse:
            return await self._client.post(await self._prepared.get(path), content, request_usage.sent)

        def estimate(answer: bytes | None) -> None:
            limit = next(filter(None, map(body.get, _LIMIT_FIELDS)), None) if model_usage.work == "chat" else 0
            request_usage.estimated(estimate_of_text(content, answer, time.monotonic() - start, limit), None)

        return await self._answer(ask(), request_usage, read, estimate)

    async def transcribe(
        self,
        model_usage: ModelUsage,
        file: tuple[str, bytes, str],
        seconds: float,
        read: Callable[[Any, Usage], Answer],
    ) -> Answer:
        """`file` is a name, the audio and its type. `seconds` is its length, if that is known."""
        request_usage, model, audio = model_usage.start_request(), model_usage.model.partition("/")[2], file[1]

        async def ask() -> HttpResponse:
            create = self._sdk.audio.transcriptions.with_raw_response.create
            built = (await create(model=model, file=file, response_format="json")).http_request
            prepared = PreparedRequest.of(built, self._extra_headers)
            return await self._client.post(prepared, built.content, request_usage.sent)

        def estimate(_: bytes | None) -> None:
            length = seconds or len(audio) / _VOICE_BYTES_A_SECOND
            request_usage.estimated(estimate_of_audio(length), length)

        return await self._answer(ask(), request_usage, read, estimate, seconds)

    async def _prepare(self, path: str) -> PreparedRequest:
        """Requests to one path differ only in their JSON, so the SDK builds their URL and headers once."""
        built = (await self._sdk.post(path, cast_to=httpx2.Response, body={})).request
        return PreparedRequest.of(built, self._extra_headers)

    async def _answer(
        self,
        request: Awaitable[HttpResponse],
        request_usage: RequestUsage,
        read: Callable[[Any, Usage], Answer],
        estimate: Callable[[bytes | None], None],
        seconds: float | None = None,
    ) -> Answer:
        """`estimate` charges for a request that the provider may have worked on, and whose usage is unknown."""
        try:
            status, headers, answer = await request
        except asyncio.CancelledError:
            estimate(None)
            raise
        except Exception as error:
            estimate(None)
            if isinstance(cause := error.__cause__ or error, ModelError):
                raise cause from None
            # The text of aiohttp's errors may quote the operator's URL, so it stays out.
            raise ModelError(f"the connection to the provider failed ({type(cause).__name__})", Fault.OUTAGE) from None
        if not 200 <= status < 300:
            if status in _GATEWAY_TIMEOUTS:
                estimate(None)
            raise refusal(status, self._without_key(answer.decode(errors="replace")), headers)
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


@contextmanager
def _without_variables(prefix: str) -> Iterator[None]:
    """An SDK turns its maker's variables, such as `OPENAI_ORG_ID`, into headers, and has no switch against it."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(prefix)}
    try:
        yield
    finally:
        os.environ.update(hidden)
