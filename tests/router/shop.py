"""A business's own API on loopback, and teams whose tools call it."""

from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.router.office import Offices


class Shop:
    def __init__(self):
        self.requests, self.answers = [], {}

    async def handle(self, request):
        self.requests.append((name := request.match_info["name"], await request.text(), request.headers))
        answer = self.answers.get(name, (200, "ok"))
        status, text = await answer(name) if callable(answer) else answer
        return web.Response(status=status, text=text)

    @property
    def called(self):
        return [name for name, _, _ in self.requests]

    def tool(self, name, method="POST", **fields):
        schema = '{"type": "object", "properties": {"n": {"type": "number"}}}'
        about = {"description": name, "url": f"{self.url}/{name}", "method": f"HTTP_METHOD_{method}"}
        return {"name": name, "parameters": schema, **about, **fields}

    def reset(self):
        self.requests, self.answers = [], {}
        return self


@asynccontextmanager
async def serving():
    shop, app = Shop(), web.Application()
    app.router.add_route("*", "/{name}", shop.handle)
    async with TestServer(app) as server:
        shop.url = str(server.make_url("")).rstrip("/")
        yield shop


@asynccontextmanager
async def with_offices(services, **settings):
    async with serving() as shop, services(allowed_tool_hosts="127.0.0.1", **settings) as stack:
        shop.open = Offices(stack, "claude/claude-haiku-5-5")
        yield shop
