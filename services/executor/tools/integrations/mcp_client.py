"""What is asked of the `mcp` SDK: to connect, to list tools and to call one."""

import json
import logging
import shlex
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from ....runtime.outside.client import USER_AGENT, GuardedClient
from ....runtime.outside.failures import CallFailed, first_of
from ...models.dialogue import Json
from ...streams import limit_body
from ...text import as_text
from .mcp_types import Address, ListedTool, McpResult

IDEMPOTENCY_KEY = "repasse/idempotency-key"
MAX_BYTES = 8_000_000
MAX_TOOLS = 1_000
MAX_LISTED_CHARS = 2_000_000

# The SDK's warnings quote URLs, which may hold secrets. The trail reports the same faults.
logging.getLogger("mcp").setLevel(logging.CRITICAL)


@asynccontextmanager
async def connect(address: Address, allowed_hosts: Collection[str]) -> AsyncIterator[Client]:
    # A result goes to the model as text, so its schema matters to nobody here.
    options: dict[str, Any] = {"validate_tool_results": False, "cache": None}
    if address.command:
        program, *arguments = shlex.split(address.command)
        async with Client(StdioServerParameters(command=program, args=arguments), **options) as client:
            yield client
        return
    async with GuardedClient(
        allowed_hosts,
        # A client has one server and one workspace, and a load balancer may keep it on one replica by a cookie.
        cookies=None,
        headers={b"user-agent": USER_AGENT.encode(), **dict(address.headers), b"accept-encoding": b"identity"},
        timeout=httpx2.Timeout(address.seconds * 2),
        event_hooks={"response": [_check_response]},
    ) as http:
        transport = streamable_http_client(
            address.url, http_client=http, max_sse_event_size=MAX_BYTES, keep_open_on_network_error=True
        )
        async with Client(transport, **options) as client:
            yield client


async def list_tools(client: Client) -> list[ListedTool]:
    tools: dict[str, ListedTool] = {}
    cursor, room = None, MAX_LISTED_CHARS
    for _ in range(MAX_TOOLS):
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            read_only = bool(tool.annotations and tool.annotations.read_only_hint)
            listed = ListedTool(tool.name, tool.description or tool.title or "", as_text(tool.input_schema), read_only)
            tools.setdefault(tool.name, listed)
            if (room := room - listed.chars) < 0:
                raise CallFailed(f"its list of tools has more than {MAX_LISTED_CHARS} characters")
        if len(tools) > MAX_TOOLS:
            break
        if not (cursor := page.next_cursor):
            return list(tools.values())
    raise CallFailed(f"it lists more than {MAX_TOOLS} tools or pages")


async def call_tool(client: Client, name: str, arguments: Json, idempotency_key: str) -> McpResult:
    meta: Any = {IDEMPOTENCY_KEY: idempotency_key}
    try:
        result = await client.call_tool(name, arguments, meta=meta)
    except (ConnectionClosedError, SessionNotFoundError):
        raise
    except MCPError as refusal:
        return McpResult(refusal.message, failed=True)
    parts = [_text_of(block) for block in result.content]
    if result.structured_content is not None and not _repeats(result.structured_content, parts):
        parts.append(as_text(result.structured_content))
    return McpResult("\n".join(parts), result.is_error)


def was_not_run(error: BaseException) -> bool:
    """Whether the server turned the request away because it no longer knows the session, as after a restart."""
    return isinstance(error, SessionNotFoundError)


def refusal_in(error: BaseException) -> str | None:
    """The server's own words, if it answered with an error."""
    first = first_of(error)
    return first.message if isinstance(first, MCPError) and not isinstance(first, ConnectionClosedError) else None


def _text_of(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return f"{block.name}: {block.uri}"
    return f"[A part of the result is not text, but {block.type}.]"


def _repeats(data: object, parts: list[str]) -> bool:
    """Servers often send the same value both ways, and wrap one that is no object in `result`."""
    values = [_value_of(part) for part in parts]
    bare = data["result"] if isinstance(data, dict) and data.keys() == {"result"} else data
    return data in values or bare in values or bare in parts or (bool(values) and bare in (values, parts))


def _value_of(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


async def _check_response(response: httpx2.Response) -> None:
    """The SDK reads a JSON answer whole, whatever its size, and reports a wrong key as a fault of the server's."""
    if response.request.method == "POST" and response.status_code in (401, 403):
        raise _failed(f"the server answered {response.status_code}; check its headers and secrets")
    if response.headers.get("content-encoding", "identity") != "identity":
        raise _failed("the server compressed its answer, though asked not to")
    if response.status_code == 400 and "mcp-session-id" in response.request.headers:
        # The specification asks for 404 when a session is unknown, but many servers answer 400 after a restart.
        response.status_code = 404
    limit_body(response, MAX_BYTES, lambda: _failed(f"the answer has more than {MAX_BYTES} bytes"))


def _failed(why: str) -> httpx2.RequestError:
    """To the SDK a network error fails one request, and any other error the whole connection."""
    error = httpx2.RequestError(why)
    error.__cause__ = CallFailed(why)
    return error
