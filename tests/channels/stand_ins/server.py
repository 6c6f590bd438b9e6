"""What the stand-ins of the outside services share: a loopback server, a script of faults, and a record."""

import asyncio
import json

import aiohttp
from aiohttp import web

from tests.support.waiting import eventually


class Hold:
    """In a script: the message is taken, and the answer waits until the test lets it go."""

    def __init__(self):
        self.reached, self.released = asyncio.Event(), asyncio.Event()


CUT = object()
"""In a script: the message is taken, and the connection is cut before the answer."""


class StandIn:
    """`script` says what to do with the next valid sends: a response in place of taking it, a `Hold`, `CUT` or None.

    `sent` holds the messages that were taken, `marks` the read and typing marks, and `violations` whatever broke the
    service's documented rules. Webhooks go to `webhook_url`.
    """

    port = 0
    """Any free one."""

    def __init__(self):
        self.script, self.sent, self.marks, self.violations = [], [], [], []
        self.webhook_url, self.tries, self._taken = None, 0, 0

    def routes(self):
        raise NotImplementedError

    def headers_for(self, body):
        raise NotImplementedError

    async def __aenter__(self):
        app = web.Application(client_max_size=140 * 2**20)
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]
        self.origin = f"http://127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *error):
        await self._runner.cleanup()

    async def post(self, payload, *, headers=None, url=None):
        """Sends a webhook as the service would, and gives the status."""
        body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        headers = self.headers_for(body) if headers is None else headers
        async with aiohttp.request("POST", url or self.webhook_url, data=_pieces(body), headers=headers) as response:
            return response.status

    async def tell(self, *payloads):
        for payload in payloads:
            assert await self.post(payload) == 200

    async def next_sent(self):
        await until(lambda: len(self.sent) > self._taken)
        self._taken += 1
        return self.sent[self._taken - 1]

    def violation(self, words, response):
        self.violations.append(words)
        return response

    async def take(self, request, message, answer):
        self.tries += 1
        step = self.script.pop(0) if self.script else None
        if isinstance(step, web.Response):
            return step
        self.sent.append(message)
        if step is CUT:
            request.transport.abort()
        elif step:
            step.reached.set()
            await step.released.wait()
        return answer


async def until(read):
    async def reading():
        return read()

    return await eventually(reading)


async def _pieces(body):
    for start in range(0, len(body), 2**16):
        yield body[start : start + 2**16]
