"""A web server on loopback that stands in for a business's API."""

import inspect
from typing import NamedTuple

from aiohttp import web


class Received(NamedTuple):
    method: str
    target: str
    headers: object
    body: str


class Site:
    """Set `answer` to a function, sync or async, from an aiohttp request to a response or a plain text."""

    def __init__(self, tls=None):
        self._tls = tls
        self.requests = []
        self.answer = lambda request: "ok"

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self._tls).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"http://allowed.test:{self.port}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _handle(self, request):
        self.requests.append(Received(request.method, request.raw_path, request.headers, await request.text()))
        answer = self.answer(request)
        answer = await answer if inspect.isawaitable(answer) else answer
        return web.Response(text=answer) if isinstance(answer, str) else answer


def redirect(status, location):
    return web.Response(status=status, headers={"location": location})
