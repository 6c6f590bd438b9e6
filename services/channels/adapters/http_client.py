"""Calls to a connection's service, through the guard. No error that leaves here holds a URL or a header."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any

import httpx2

from ...runtime.outside.client import GuardedClient, Redirect
from ...runtime.outside.failures import CallFailed, failure_of
from ...runtime.outside.guard import Forbidden
from .errors import CallError, OutcomeUnknown, Retryable
from .loose_json import LooseJson

CALL_SECONDS = 60
FILE_SECONDS = 180
_CONNECT_SECONDS = 10
_MAX_ANSWER_BYTES = 4_000_000
# A proxy passed the request on, and tired of waiting. The second is Cloudflare's.
_PROXY_TIMEOUTS = 504, 524


class HttpClient:
    def __init__(self, client: GuardedClient) -> None:
        self._client = client

    async def call(
        self, method: str, url: str, *, seconds: float = CALL_SECONDS, **request: Any
    ) -> tuple[int, LooseJson]:
        """The status and the JSON. A redirect is not followed, so the token goes nowhere else."""
        async with self.open(method, url, seconds=seconds, **request) as response:
            return response.status_code, await json_of(response)

    async def download(self, url: str, headers_for: Callable[[httpx2.URL], Mapping[str, str]]) -> AsyncIterator[bytes]:
        """Follows redirects, and asks which headers each address may have."""

        def redirect(sent: httpx2.Request, wanted: httpx2.Request) -> httpx2.Request:
            return self._request("GET", str(wanted.url), headers=headers_for(wanted.url))

        async with self.open("GET", url, FILE_SECONDS, redirect, headers=headers_for(parsed(url))) as response:
            if response.status_code != 200:
                # Even a 404 passes: Meta's addresses expire, and Chatwoot may announce a file before it is stored.
                raise Retryable(f"the file's server answered {response.status_code}")
            async for chunk in response.aiter_bytes():
                yield chunk

    @asynccontextmanager
    async def open(
        self, method: str, url: str, seconds: float, redirect: Redirect | None = None, **request: Any
    ) -> AsyncIterator[httpx2.Response]:
        try:
            async with self._client.open(self._request(method, url, **request), seconds, redirect) as response:
                yield response
        except (Forbidden, CallFailed) as error:
            raise CallError(str(error)) from None
        except (httpx2.LocalProtocolError, httpx2.InvalidURL, UnicodeError):
            raise CallError("the request cannot be written; has a token a line break or an accent in it?") from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise Retryable(str(failure_of(error, seconds))) from None
        except (httpx2.HTTPError, OSError) as error:
            raise OutcomeUnknown(str(failure_of(error, seconds))) from None

    def _request(self, method: str, url: str, **request: Any) -> httpx2.Request:
        timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
        return self._client.build_request(method, parsed(url), timeout=timeout, **request)


def parsed(url: str) -> httpx2.URL:
    try:
        found = httpx2.URL(url)
        if found.scheme in ("http", "https") and found.host:
            return found
    except (httpx2.InvalidURL, ValueError):
        pass
    raise CallError("the address is not an HTTP or HTTPS URL")


async def json_of(response: httpx2.Response) -> LooseJson:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > _MAX_ANSWER_BYTES:
            return LooseJson()
    return LooseJson.parse(bytes(body))


def refusal_by_status(status: int, words: str) -> CallError:
    """A wrong key can be mended while the message waits."""
    kind = Retryable if status in (401, 408, 429) or status >= 500 else CallError
    text = f"HTTP {status}: {words}" if words else f"HTTP {status}"
    return OutcomeUnknown(text) if status in _PROXY_TIMEOUTS else kind(text)
