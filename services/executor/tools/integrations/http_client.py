"""Sends an HTTP tool's request, and reads no more of the answer than is wanted."""

import asyncio
from collections.abc import Collection
from contextlib import aclosing
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import NamedTuple

import httpx2

from ....runtime.outside.failures import CallFailed, failure_of
from ....runtime.outside.guard import GuardedTransport

USER_AGENT = "Repasse"
_MAX_REDIRECTS = 5
_NOT_TEXT = ("image/", "audio/", "video/", "application/pdf", "application/zip")


class HttpAnswer(NamedTuple):
    status: int
    text: str
    whole: bool = True


class HttpClient:
    def __init__(self, allowed_hosts: Collection[str]) -> None:
        self._allowed_hosts = allowed_hosts
        self._clients: dict[str, httpx2.AsyncClient] = {}

    async def send(self, workspace: str, request: httpx2.Request, *, seconds: float, chars: int) -> HttpAnswer:
        """Stops reading once it has more than `chars`. Raises CallFailed."""
        client = self._client(workspace)
        request.headers.setdefault("user-agent", USER_AGENT)
        try:
            async with asyncio.timeout(seconds):
                for _ in range(1 + _MAX_REDIRECTS):
                    async with aclosing(await client.send(request, stream=True)) as response:
                        if response.next_request is None:
                            return await _read(response, chars)
                        request = _redirected(request, response.next_request)
        except Exception as error:
            # A server chooses the redirects and the charset, and httpx2 lets errors of many kinds through from them.
            raise failure_of(error, seconds) from None
        raise CallFailed(f"the server redirected more than {_MAX_REDIRECTS} times")

    async def close(self) -> None:
        for client in self._clients.values():
            await client.aclose()

    def _client(self, workspace: str) -> httpx2.AsyncClient:
        if workspace not in self._clients:
            # A cookie would carry one contact's session into another's call.
            no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
            transport = GuardedTransport(self._allowed_hosts)
            self._clients[workspace] = httpx2.AsyncClient(transport=transport, cookies=no_cookies, timeout=None)
        return self._clients[workspace]


def _redirected(sent: httpx2.Request, wanted: httpx2.Request) -> httpx2.Request:
    """The headers and the body, which may hold secrets, go only to the server that the workspace named."""
    old, new = sent.url, wanted.url
    upgraded = (old.scheme, new.scheme, old.port, new.port) == ("http", "https", None, None)
    if old.host == new.host and (upgraded or (old.scheme, old.port) == (new.scheme, new.port)):
        return wanted
    if wanted.method != "GET":
        raise CallFailed(f"the server redirected the {sent.method} to another server, where it is not sent")
    return httpx2.Request("GET", new, headers={"user-agent": USER_AGENT})


async def _read(response: httpx2.Response, chars: int) -> HttpAnswer:
    kind = response.headers.get("content-type", "").lower()
    if kind.startswith(_NOT_TEXT):
        return HttpAnswer(response.status_code, f"[The answer is not text, but {kind:.100}.]")
    parts = []
    async for part in response.aiter_text():
        parts.append(part)
        if (chars := chars - len(part)) < 0:
            break
    return HttpAnswer(response.status_code, "".join(parts), whole=chars >= 0)
