"""MCP servers built with the SDK. Run as a program, this file serves `office` over stdio."""

import asyncio
import json
import os
import socket
from contextlib import asynccontextmanager
from functools import partial

import uvicorn
from mcp import types
from mcp.server import MCPServer, Server
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.transport_security import TransportSecuritySettings


def office(**about):
    server = MCPServer("office", log_level="CRITICAL", **about)

    @server.tool()
    def search(query: str, times: int = 1) -> str:
        """Finds a case."""
        return f"found {query}" * times

    @server.tool()
    def about(ctx: Context) -> str:
        return json.dumps({"pid": os.getpid(), "environment": list(os.environ), "meta": ctx.request_context.meta})

    @server.tool()
    def refuse() -> str:
        raise ToolError("the case is sealed")

    @server.tool()
    async def hang() -> str:
        await asyncio.Event().wait()

    return server


def listing(*pages, result=None, **about):
    """A server with these pages of tools. Each answers with its own name, unless `result` is given."""

    async def list_tools(ctx, params):
        page = int(params.cursor or 0) if params else 0
        schema = {"type": "object", "anyOf": [{}]}
        tools = [
            types.Tool(name=name, description=f"Does {name}.", input_schema=schema, **about) for name in pages[page]
        ]
        return types.ListToolsResult(tools=tools, next_cursor=str(page + 1) if page + 1 < len(pages) else None)

    async def call_tool(ctx, params):
        return result or types.CallToolResult(content=[types.TextContent(text=params.name)])

    return Server("listing", on_list_tools=list_tools, on_call_tool=call_tool)


class Served:
    """Records requests. With `legacy`, it is a server from before `server/discover`, which keeps sessions."""

    def __init__(self, app, port, legacy):
        self._app, self._legacy = app, legacy
        self.port, self.url = port, f"http://allowed.test:{port}/mcp"
        self.requests = []
        """The headers of each."""
        self.unknown_session = 404
        self.refuse_calls = None
        """A status and a body, with which to answer each call to a tool."""
        self.refused_calls = 0

    def count(self, method):
        return sum(headers.get("mcp-method") == method for headers in self.requests)

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            self.requests.append(headers := {name.decode(): value.decode() for name, value in scope["headers"]})
            if self._legacy and headers.get("mcp-method") == "server/discover":
                await send({"type": "http.response.start", "status": 400})
                return await send({"type": "http.response.body"})
            if self.refuse_calls and scope["method"] == "POST":
                receive = _again(message := await receive(), receive)
                if b"tools/call" in message["body"]:
                    self.refused_calls += 1
                    await send({"type": "http.response.start", "status": self.refuse_calls[0]})
                    return await send({"type": "http.response.body", "body": self.refuse_calls[1].encode()})

        async def sending(message):
            await send(message | {"status": self.unknown_session} if message.get("status") == 404 else message)

        return await self._app(scope, receive, sending)


def _again(message, receive):
    unread = [message]

    async def receiving():
        return unread.pop() if unread else await receive()

    return receiving


@asynccontextmanager
async def over_http(server, port=0, legacy=False, sse=False, **options):
    any_host = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    build = partial(server.sse_app, sse_path="/mcp") if sse else server.streamable_http_app
    app = build(transport_security=any_host, **options)
    with socket.create_server(("127.0.0.1", port)) as listener:
        served = Served(app, listener.getsockname()[1], legacy)
        config = uvicorn.Config(served, log_config=None, lifespan="on", ws="none", timeout_graceful_shutdown=0)
        config.load()
        # `serve` would take over the process's signals, and poll.
        http = uvicorn.Server(config)
        http.lifespan = config.lifespan_class(config)
        await http.startup([listener])
        try:
            yield served
        finally:
            for connection in http.server_state.connections:
                connection.transport.abort()
            await http.shutdown([listener])


if __name__ == "__main__":
    office().run()
