"""The HTTP client that the providers' SDKs are given. It hands their requests straight to aiohttp.

The SDKs' own has layers for redirects, cookies and authentication, which go unused here and double a request's CPU.
"""

import re
import urllib.request
from functools import cache
from typing import Any

import aiohttp
import httpx2

from ...runtime.outside.guard import ssl_context
from .dialogue import ModelError

MAX_BYTES = 4_000_000
_parsed = cache(httpx2.URL)


class ProviderClient(httpx2.AsyncClient):
    """For one provider. The run has the timeout, and the router already bounds the requests in flight."""

    def __init__(self) -> None:
        super().__init__(transport=httpx2.AsyncBaseTransport(), timeout=None)
        self._proxy_for = cache(_proxy_for)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=ssl_context(), limit=0, keepalive_timeout=30),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
        )

    def build_request(self, method: str, url: httpx2.URL | str, **parts: Any) -> httpx2.Request:
        if not isinstance(content := parts.get("content"), httpx2.AsyncByteStream):
            return super().build_request(method, url, **parts)
        target = _parsed(url, params=parts["params"]) if parts["params"] else _parsed(url)
        return httpx2.Request(method, target, headers=parts["headers"], stream=content)

    async def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        url, body = request.url, bytearray()
        async with self._session.request(
            request.method,
            str(url),
            headers=request.headers.multi_items(),
            data=request.stream,
            allow_redirects=False,
            proxy=self._proxy_for(url.scheme, url.netloc),
        ) as answer:
            async for chunk in answer.content.iter_any():
                body += chunk
                if len(body) > MAX_BYTES:
                    raise ModelError(f"the provider's answer has more than {MAX_BYTES} bytes")
        # aiohttp has decoded it.
        headers = [header for header in answer.raw_headers if header[0].lower() != b"content-encoding"]
        return httpx2.Response(answer.status, headers=headers, content=bytes(body), request=request)

    async def aclose(self) -> None:
        await self._session.close()


def _proxy_for(scheme: str, host: bytes) -> str | None:
    """From `HTTPS_PROXY` and its like. aiohttp would read them again for each request, in a thread."""
    proxies = urllib.request.getproxies()
    excepted = {"no": re.sub(r"\w+://", "", proxies.get("no", ""))}
    if urllib.request.proxy_bypass_environment(host.decode(), excepted):  # type: ignore[attr-defined]
        return None
    proxy = proxies.get(scheme) or proxies.get("all")
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"
