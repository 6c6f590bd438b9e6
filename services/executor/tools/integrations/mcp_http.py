"""The HTTP client under the `mcp` SDK. It bounds each answer, and keeps the cause of each refusal."""

import json
from collections.abc import AsyncIterator, Collection
from contextlib import aclosing, suppress

import httpx2
from mcp import types

from ....runtime.outside.client import USER_AGENT, GuardedClient
from ....runtime.outside.failures import CallFailed
from .mcp_types import Address

MAX_BYTES = 8_000_000
_PING = {"jsonrpc": "2.0", "id": "ping", "method": "ping"}
_SESSION_HEADERS = "accept", "mcp-session-id", "mcp-protocol-version"


class McpHttpClient(GuardedClient):
    def __init__(self, address: Address, allowed_hosts: Collection[str], *, sse: bool = False) -> None:
        super().__init__(
            allowed_hosts,
            # A client has one server and one workspace, and a load balancer may keep it on one replica by a cookie.
            cookies=None,
            headers={b"user-agent": USER_AGENT.encode(), **dict(address.headers), b"accept-encoding": b"identity"},
            # Over SSE every answer comes in one stream, which is silent between calls.
            timeout=httpx2.Timeout(address.seconds * 2, read=None if sse else address.seconds * 2),
            event_hooks={"response": [self._check]},
        )
        self._sse = sse
        self._events: httpx2.Response | None = None
        """The stream of an SSE server."""
        self.last_status = 0

    async def _check(self, response: httpx2.Response) -> None:
        request, status = response.request, response.status_code
        self.last_status = status
        if self._events and response.is_error:
            # The SDK would send nothing more, and leave each call waiting for its timeout.
            await self._events.aclose()
        if (self._sse or request.method == "POST") and status in (401, 403):
            raise _failed(f"the server answered {status}; check its headers and secrets")
        if response.headers.get("content-encoding", "identity") != "identity":
            raise _failed("the server compressed its answer, though asked not to")
        if self._sse and request.method == "GET" and response.is_success:
            self._events = response
        else:
            # The SDK bounds each event of that stream, and reads any other answer whole, whatever its size.
            assert isinstance(response.stream, httpx2.AsyncByteStream)
            response.stream = _Limited(response.stream)
        if request.method != "POST" or status < 400 or "is_ping" in request.extensions:
            return
        await _as_rpc_error(response)
        if status == 400 and "mcp-session-id" in request.headers and await self._is_forgotten(request):
            response.status_code = 404

    async def _is_forgotten(self, refused: httpx2.Request) -> bool:
        """An unknown session should get 404, but many servers answer 400, as they do to bad arguments. A ping tells."""
        headers = {name: refused.headers[name] for name in _SESSION_HEADERS if name in refused.headers}
        async with self.stream("POST", refused.url, json=_PING, headers=headers, extensions={"is_ping": True}) as pong:
            return pong.status_code in (400, 404)


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_BYTES:
                raise _failed(f"the answer has more than {MAX_BYTES} bytes")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _as_rpc_error(response: httpx2.Response) -> None:
    """Of any other body the SDK says only that the server returned an error."""
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    async with aclosing(response.stream) as stream:
        body = b"".join([chunk async for chunk in stream])
    said = f"{response.status_code} {response.reason_phrase} {body.decode(errors='replace')}".strip()
    error = types.ErrorData(code=types.INTERNAL_ERROR, message=said)
    with suppress(ValueError, LookupError, TypeError):
        error = types.ErrorData.model_validate(json.loads(body)["error"])
    response.headers["content-type"] = "application/json"
    answer = types.JSONRPCError(jsonrpc="2.0", id=None, error=error)
    response.stream = httpx2.ByteStream(answer.model_dump_json(by_alias=True).encode())


def _failed(why: str) -> httpx2.RequestError:
    """To the SDK a network error fails one request, and any other error the whole connection."""
    error = httpx2.RequestError(why)
    error.__cause__ = CallFailed(why)
    return error
