"""In a workspace of their own, contacts say `PARE` while their reminders wait in the outbox. None may go after that."""

import asyncio
import random
import time
from collections import defaultdict
from datetime import UTC, datetime

from repasse.v1.config_pb2 import CreateWorkspaceRequest, PublishRequest
from repasse.v1.router_pb2 import ScheduleFollowUpRequest
from tests.channels.stand_ins.whatsapp import refusal
from tests.chaos.backend import persist
from tests.chaos.faults import LEAVING_SECONDS, left_on_waking
from tests.chaos.meta import CONNECTION, Number, post_until_taken, urls_of

VIOLATION = "Sent after an opt-out"
WORKSPACE, REMINDER = "reminders", "Lembrete"


class OptOuts(Number):
    """It refuses a contact's reminders until their moment has come. Every other contact then opts out."""

    number_id = "1002"

    def __init__(self, plan, replicas):
        super().__init__()
        self.reminded_at, self.opted_out_at = defaultdict(list), {}
        self._plan, self._urls, self._chance = plan, urls_of(replicas, WORKSPACE), random.Random(plan.seed)
        self._offered, self._arrived, self._released = defaultdict(asyncio.Event), defaultdict(asyncio.Event), set()

    async def publish(self, client):
        rules = [{"contains": ["lembre"], "say": REMINDER}, {"contains": ["pare"], "say": "Certo"}, {"say": "Olá"}]
        file = {
            "workspace": WORKSPACE,
            "agents": [
                {
                    "id": "team",
                    "name": "Sofia",
                    "model": "scripted/reminders",
                    "instruction": "Responda.",
                    "debounce": {},
                }
            ],
            "scripts": [{"name": "reminders", "rules": rules}],
            "connections": [{"name": CONNECTION, **self.connection}],
        }
        await client.config.CreateWorkspace(CreateWorkspaceRequest(workspace=WORKSPACE))
        await client.config.Publish(PublishRequest(workspace=WORKSPACE, file=file))

    async def play(self, client):
        await asyncio.gather(*(self._contact(client, n) for n in range(self._plan.conversations // 2)))

    def late(self, cuts, freezes):
        for phone, opted_out in self.opted_out_at.items():
            for sent in self.reminded_at[phone]:
                was_cut = any(a <= opted_out + LEAVING_SECONDS and sent <= b + LEAVING_SECONDS for a, b in cuts)
                if not (was_cut or left_on_waking(opted_out, sent, freezes)):
                    yield f"{phone}: a reminder went at {sent:.2f}, {sent - opted_out:.1f} s after PARE"

    async def take(self, request, message, answer):
        phone, text = message["to"].removeprefix("+"), message["text"]["body"]
        self._offered[phone, text].set()
        if text == REMINDER and phone not in self._released:
            return refusal(131056)
        if text == REMINDER:
            self.reminded_at[phone].append(time.monotonic())
        self._arrived[phone, text].set()
        return answer

    async def _contact(self, client, number):
        phone, opts_out = f"55319777{number:05}", number % 2
        await asyncio.sleep(self._chance.uniform(0, 0.8 * self._plan.seconds))
        await post_until_taken(self, self.text("Oi", phone), self._urls, self._chance)
        await self._arrived[phone, "Olá"].wait()
        about = {"contact": {"address": phone}, "connection": CONNECTION, "request_id": phone, "instruction": "Lembre"}
        request = ScheduleFollowUpRequest(workspace=WORKSPACE, due_time=datetime.now(UTC), **about)
        await persist(client.router.ScheduleFollowUp, request)
        await self._offered[phone, REMINDER].wait()
        if opts_out:
            await post_until_taken(self, self.text("PARE", phone), self._urls, self._chance)
            self.opted_out_at[phone] = time.monotonic()
            await asyncio.sleep(LEAVING_SECONDS)
        self._released.add(phone)
        # A conversation keeps its order, so once this has arrived nothing of it is left to send.
        await self._arrived[phone, "Certo" if opts_out else REMINDER].wait()
