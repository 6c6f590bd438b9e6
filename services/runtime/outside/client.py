"""The one HTTP client for the addresses that a workspace names."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import aclosing, asynccontextmanager
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx2

from .failures import CallFailed
from .guard import GuardedTransport

USER_AGENT = "Repasse"
_MAX_REDIRECTS = 5

Redirect = Callable[[httpx2.Request, httpx2.Request], httpx2.Request]
"""Takes the request that was sent and the one that the server asks for, and gives the one to send."""


class GuardedClient(httpx2.AsyncClient):
    """It reaches no private address but those allowed, and keeps no cookie, which would pass between contacts."""

    def __init__(self, allowed_hosts: Collection[str], **options: Any) -> None:
        defaults: dict[str, Any] = {
            "cookies": CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            "timeout": None,
            "headers": {"user-agent": USER_AGENT},
        }
        super().__init__(transport=GuardedTransport(allowed_hosts), **defaults | options)

    @asynccontextmanager
    async def open(
        self, request: httpx2.Request, seconds: float, redirect: Redirect | None = None
    ) -> AsyncIterator[httpx2.Response]:
        """The response, with its body unread. `seconds` bounds the block too. Only `redirect` follows a redirect."""
        async with asyncio.timeout(seconds):
            for _ in range(1 + _MAX_REDIRECTS):
                request.headers.setdefault("user-agent", USER_AGENT)
                async with aclosing(await self.send(request, stream=True)) as response:
                    if redirect is None or response.next_request is None:
                        yield response
                        return
                    request = redirect(request, response.next_request)
        raise CallFailed(f"the server redirected more than {_MAX_REDIRECTS} times")
