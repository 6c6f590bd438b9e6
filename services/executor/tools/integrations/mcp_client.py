"""What is asked of the `mcp` SDK: to connect, to list tools and to call one."""

import json
import logging
import shlex
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from mcp import Client, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from ....runtime.outside.failures import CallFailed, first_of
from ....team.templates import as_text
from ...models.dialogue import Json
from .mcp_http import MAX_BYTES, McpHttpClient
from .mcp_types import Address, ListedTool, Listing, McpResult

IDEMPOTENCY_KEY = "repasse/idempotency-key"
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
    async with AsyncExitStack() as stack:
        http = await stack.enter_async_context(McpHttpClient(address, allowed_hosts))
        transport = streamable_http_client(
            address.url, http_client=http, max_sse_event_size=MAX_BYTES, keep_open_on_network_error=True
        )
        try:
            client = await stack.enter_async_context(Client(transport, **options))
        except Exception as error:
            # By the specification, this is how a server that has only the older transport, SSE, is known.
            if http.last_status not in (400, 404, 405):
                raise
            older = McpHttpClient(address, allowed_hosts, sse=True)
            transport = sse_client(
                address.url, httpx_client_factory=lambda *_, **__: older, max_sse_event_size=MAX_BYTES
            )
            try:
                client = await stack.enter_async_context(Client(transport, **options))
            except Exception:
                if older.last_status in (202, 401, 403):
                    raise
                # It neither took a message nor asked for a key, so it has no SSE, and the first cause says more.
                raise error from None
        yield client


async def list_tools(client: Client) -> Listing:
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
            return Listing(list(tools.values()), client.instructions or "")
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
