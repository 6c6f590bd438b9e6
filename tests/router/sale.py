"""A team that sells through one WhatsApp number, which nothing serves, and a sandbox in which its time passes."""

from datetime import UTC, datetime, timedelta

from repasse.v1.config_pb2 import PublishSandboxRequest
from tests.router.office import PHONE, Office, agent

CONTACT = {"address": PHONE}
FUNNEL = {
    "name": "Comercial",
    "stages": [
        {"name": "Novo"},
        {"name": "Proposta"},
        {"name": "Ganho", "kind": "STAGE_KIND_WON"},
        {"name": "Perdido", "kind": "STAGE_KIND_LOST"},
    ],
}
REMINDER = {"name": "lembrete", "text": "Sua consulta é amanhã.", "only_by_name": True}
OFFER = {
    "name": "oferta",
    "parameters": ["{{contact.name}}"],
    "text": "Oi, {{1}}! Sai por R$ 340.",
    "only_by_name": True,
}
_SECRET = "0123456789abcdef0123456789abcdef"


def days(count):
    return timedelta(days=count)


def in_days(count):
    return datetime.now(UTC) + days(count)


def whatsapp(*templates, name="vendas"):
    secrets = dict.fromkeys(("access_token", "app_secret", "verify_token"), _SECRET)
    number = {"phone_number_id": str(len(name)), "api_url": "http://127.0.0.1:9", "templates": templates}
    return {"name": name, "whatsapp": number | secrets}


async def open_shop(open_one, *, file=None, funnel=None, **root):
    seller = agent("Sofia", **{"funnel": "Comercial", "may_schedule": True, "debounce": {}, **root})
    fields = {"funnels": [FUNNEL | (funnel or {})], "connections": [whatsapp(REMINDER, OFFER)], **(file or {})}
    return await open_one(seller, **fields)


class Twin(Office):
    async def wait(self, span):
        """What is written to the contact meanwhile."""
        skipped = await self.SkipTime(contact=CONTACT, duration=span)
        return [reply.text for turn in skipped.turns for reply in turn.replies]

    async def remind(self, due, **fields):
        return await self.ScheduleFollowUp(contact=CONTACT, due_time=in_days(due), **fields)

    async def missed(self):
        """Why each follow-up that reached the queue did."""
        conversation = await self.conversation()
        messages = (await self.ListMessages(conversation_id=conversation.id)).messages
        return [one.delivery_detail for one in messages if one.delivery_detail and conversation.waiting_reason]


async def open_twin(open_one, **options):
    office = await open_shop(open_one, **options)
    request = PublishSandboxRequest(workspace=office.workspace, keep_follow_ups=True)
    return Twin(office.stack, (await office.stack.config.PublishSandbox(request)).sandbox, "")
