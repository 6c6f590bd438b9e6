"""The backend: it sends the messages, empties the outbox, and logs all that it sees."""

import asyncio
import math
import random
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta

from repasse.client import RepasseError, Unavailable
from tests.chaos.plan import Message
from tests.chaos.team import WORKSPACE

_NO_DEADLINE = 86_400
_FORGOTTEN_ACKS = 0.02


@dataclass
class Sent:
    """What the backend knows of one message."""

    message: Message
    sent_at: float = math.inf
    accepted_at: float = math.inf
    """When a call first returned, by which time the message must have been stored."""
    results: list = field(default_factory=list)
    """What the call and its duplicates gave: a `Turn`, an `EnqueueMessageResponse` or an error."""


@dataclass
class Log:
    """One conversation, as the backend saw it."""

    sent: list = field(default_factory=list)
    deliveries: list = field(default_factory=list)
    """Every offer, in the order in which they came."""
    sends: list = field(default_factory=list)
    """In place of offers, through the channels service: each `Send` that WhatsApp took."""

    def copy(self):
        sent = [replace(each, results=list(each.results)) for each in self.sent]
        return Log(sent, list(self.deliveries), list(self.sends))


async def persist(call, request):
    """Through faults that outlast the client's own retries."""
    while True:
        with suppress(Unavailable):
            return await call(request)
        await asyncio.sleep(0.5)


class Backend:
    def __init__(self, client, tasks, plan):
        self.logs = defaultdict(Log)
        self.accepted = 0
        self._client, self._tasks = client, tasks
        self._chance = random.Random(plan.seed)
        self._ack_deadline = timedelta(seconds=max(1, plan.lease / 3))
        self._typing = defaultdict(asyncio.Lock)

    def play(self, burst):
        sent = [Sent(message) for message in burst.messages]
        self.logs[sent[0].message.address].sent += sent
        self._tasks.start(self._send_burst(sent))

    def repeat(self, sent):
        self.logs[sent.message.address].sent.append(sent)
        self._tasks.start(self._call(sent, 0))

    async def empty_outbox(self):
        async for delivery in self._client.deliveries(WORKSPACE, ack_deadline=self._ack_deadline):
            self.logs[delivery.address].deliveries.append(delivery)
            if self._chance.random() > _FORGOTTEN_ACKS:
                self._tasks.start(self._acknowledge(delivery))

    async def _acknowledge(self, delivery):
        with suppress(Unavailable):  # It will be offered again.
            await self._client.ack(WORKSPACE, delivery.id)

    async def _send_burst(self, burst):
        """Waits for `EnqueueMessage`, as a webhook does, but sends on while a `SendMessage` waits for its turn."""
        async with self._typing[burst[0].message.address]:
            for sent in burst:
                await asyncio.sleep(sent.message.gap)
                sent.sent_at = time.monotonic()
                first, *_ = [self._tasks.start(self._call(sent, delay)) for delay in (0, *sent.message.repeats)]
                if sent.message.enqueued:
                    await first

    async def _call(self, sent, delay):
        await asyncio.sleep(delay)
        try:
            result = await self._hand_in(sent.message)
        except RepasseError as error:
            sent.results.append(error)
            return
        sent.results.append(result)
        if sent.accepted_at == math.inf:
            sent.accepted_at = time.monotonic()
            self.accepted += 1

    async def _hand_in(self, message):
        call = self._client.enqueue if message.enqueued else self._client.send
        return await call(WORKSPACE, message.id, contact=message.address, request_id=message.id, timeout=_NO_DEADLINE)
