"""Meta, in the backend's place: it posts signed webhooks to the channels service, and logs what it is sent."""

import asyncio
import json
import random
import time
from collections import deque
from contextlib import suppress
from typing import NamedTuple

import aiohttp
from aiohttp import web

from repasse.runtime.retry import backoff
from tests.channels.stand_ins.whatsapp import WhatsApp
from tests.chaos.backend import Backend
from tests.chaos.team import WORKSPACE

CONNECTION = "vendas"
_WEBHOOK_SECONDS = 5


class Send(NamedTuple):
    text: str
    at: float


class Number(WhatsApp):
    """It is slow to answer a message that it has taken, so that crashes do fall between a send and its record."""

    logs = audience = None

    async def __aenter__(self):
        self.marks = deque(maxlen=0)
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        return await super().__aenter__()

    async def __aexit__(self, *error):
        await self._session.close()
        await super().__aexit__(*error)

    async def post(self, body, *, url):
        """Over connections that stay open, which takes far less of the processors that the services need."""
        async with self._session.post(url, data=body, headers=self.headers_for(body)) as response:
            await response.read()
            return response.status

    def text(self, body, phone):
        return json.dumps(super().text(body, phone)).encode()

    async def _messages(self, request):
        try:
            return await super()._messages(request)
        except ConnectionResetError:  # Its sender was killed halfway through the request.
            return web.Response(status=400)

    async def take(self, request, message, answer):
        phone = message["to"].removeprefix("+")
        if message["type"] == "template":
            if (refused := self.audience.take(phone)) is not None:
                return refused
        elif phone not in self.audience.stoppers:
            self.logs[phone].sends.append(Send(message["text"]["body"], time.monotonic()))
        await asyncio.sleep(random.uniform(0.05, 0.3))
        return answer


class Meta(Backend):
    def __init__(self, number, replicas, tasks, plan):
        super().__init__(None, tasks, plan)
        self.retries = 0
        self.number, self._webhooks = number, {}
        number.logs = self.logs
        self._urls = urls_of(replicas, WORKSPACE)

    async def write(self, text, phone):
        await post_until_taken(self.number, self.number.text(text, phone), self._urls, self._chance)

    async def _hand_in(self, message):
        webhook = self._webhooks.get(message.id) or self.number.text(message.id, message.address)
        if message.repeats:
            self._webhooks[message.id] = webhook
        retries = await post_until_taken(self.number, webhook, self._urls, self._chance)
        self.retries += retries
        return 200


def urls_of(replicas, workspace):
    ports = [replica.env["REPASSE_CHANNELS_PORT"] for replica in replicas]
    return [f"http://127.0.0.1:{port}/channels/{workspace}/{CONNECTION}" for port in ports]


async def post_until_taken(number, webhook, urls, chance):
    """Each time to any replica, as through a load balancer. Gives the count of retries."""
    for retries, wait in enumerate(backoff(0.1, 2)):
        with suppress(aiohttp.ClientError, TimeoutError):
            async with asyncio.timeout(_WEBHOOK_SECONDS):
                if await number.post(webhook, url=chance.choice(urls)) == 200:
                    return retries
        await asyncio.sleep(wait)
    raise AssertionError("the waits never end")
