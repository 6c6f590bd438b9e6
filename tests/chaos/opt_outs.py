"""In a workspace of their own, contacts say `PARE` while their reminders wait in the outbox. None may go after that."""

import asyncio
import random
import time
from collections import defaultdict
from datetime import UTC, datetime

from repasse.v1.config_pb2 import CreateWorkspaceRequest, PublishRequest
from repasse.v1.router_pb2 import ScheduleFollowUpRequest
from tests.channels.stand_ins.whatsapp import refusal
from tests.chaos.meta import CONNECTION, Number, post_until_taken, urls_of

VIOLATION = "Sent after an opt-out"
WORKSPACE, REMINDER = "reminders", "Lembrete"
# On a busy machine, from the last check of a message to WhatsApp's taking it.
_LEAVING_SECONDS = 1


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

    def late(self, cuts):
        """A replica that is frozen just after a message's last check still sends it when it thaws."""
        for phone, opted_out in self.opted_out_at.items():
            for sent in self.reminded_at[phone]:
                if not any(
                    start <= opted_out + _LEAVING_SECONDS and sent <= end + _LEAVING_SECONDS for start, end in cuts
                ):
                    yield f"{phone}: a reminder went {sent - opted_out:.1f} s after PARE"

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
        await client.router.ScheduleFollowUp(
            ScheduleFollowUpRequest(workspace=WORKSPACE, due_time=datetime.now(UTC), **about)
        )
        await self._offered[phone, REMINDER].wait()
        if opts_out:
            await post_until_taken(self, self.text("PARE", phone), self._urls, self._chance)
            self.opted_out_at[phone] = time.monotonic()
            await asyncio.sleep(_LEAVING_SECONDS)
        self._released.add(phone)
        # A conversation keeps its order, so once this has arrived nothing of it is left to send.
        await self._arrived[phone, "Certo" if opts_out else REMINDER].wait()
