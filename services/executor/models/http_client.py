"""Sends the requests that a provider's SDK has built, with aiohttp.

The SDKs' own way of sending has layers for retries, redirects, cookies and authentication, which go unused here
and cost CPU on every request.
"""

import re
import urllib.request
from collections.abc import Callable, Mapping
from typing import NamedTuple

import aiohttp
import httpx2
from aiohttp.abc import AbstractStreamWriter

from ...runtime.outside.guard import ssl_context
from .dialogue import ModelError

MAX_BYTES = 4_000_000


class PreparedRequest(NamedTuple):
    """All of a request but its body."""

    url: str
    headers: dict[str, str]
    proxy: str | None

    @classmethod
    def of(cls, built: httpx2.Request, extra_headers: Mapping[str, str]) -> "PreparedRequest":
        """The operator's headers are added here, since OpenAI's SDK fails on a value with an accent."""
        headers = dict(built.headers) | {name.lower(): value for name, value in extra_headers.items()}
        headers["content-type"] = built.headers["content-type"]
        del headers["content-length"]
        return cls(str(built.url), headers, _proxy_for(built.url.scheme, built.url.netloc))


class HttpResponse(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


def dry_run_client() -> httpx2.AsyncClient:
    """An SDK that is given this sends nothing, and each of its responses holds the request that it built."""
    return httpx2.AsyncClient(transport=httpx2.MockTransport(lambda _: httpx2.Response(200)), timeout=None)


class ProviderClient:
    """For one provider. The run has the timeout, and the router already bounds the requests in flight."""

    def __init__(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=ssl_context(), limit=0, keepalive_timeout=30),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
        )

    async def post(self, request: PreparedRequest, content: bytes, on_sent: Callable[[], None]) -> HttpResponse:
        """`on_sent` is called once there is a connection, so not for a request that is refused or cancelled before."""
        body = bytearray()
        async with self._session.post(
            request.url,
            headers=request.headers,
            data=_Body(content, on_sent),
            allow_redirects=False,
            proxy=request.proxy,
        ) as answer:
            async for chunk in answer.content.iter_any():
                body += chunk
                if len(body) > MAX_BYTES:
                    raise ModelError(f"the provider's answer has more than {MAX_BYTES} bytes")
        return HttpResponse(answer.status, answer.headers, bytes(body))

    async def close(self) -> None:
        await self._session.close()


class _Body(aiohttp.Payload):
    _autoclose = True

    def __init__(self, content: bytes, on_sent: Callable[[], None]) -> None:
        super().__init__(content)
        self._size, self._on_sent = len(content), on_sent

    async def write(self, writer: AbstractStreamWriter) -> None:
        self._on_sent()
        await writer.write(self._value)

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return str(self._value, encoding, errors)


def _proxy_for(scheme: str, host: bytes) -> str | None:
    """From `HTTPS_PROXY` and its like. aiohttp would read them again for each request, in a thread."""
    proxies = urllib.request.getproxies()
    excepted = {"no": re.sub(r"\w+://", "", proxies.get("no", ""))}
    if urllib.request.proxy_bypass_environment(host.decode(), excepted):  # type: ignore[attr-defined]
        return None
    proxy = proxies.get(scheme) or proxies.get("all")
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"
