"""A workspace as the API shows it, to set up and to check what the console does."""

from dataclasses import dataclass

from repasse.client.files import load_text
from repasse.v1 import config_pb2, crm_pb2, router_pb2
from tests.support.stack import Stack

PHONE = "5531999990001"
ROOT, SOFIA, AURORA = "/team/agents.0", "/team/agents.0.sub_agents.0", "/team/agents.0.sub_agents.1"
_TEAM = """
workspace: office
funnels:
  - name: Sales
    stages: [{name: Triage}, {name: Closer}, {name: Won, kind: won}]
    vocabulary: [{name: Contract}]
agents:
  - id: desk
    name: Desk
    model: chat/small
    funnel: Sales
    routing_only: {fallback: Sofia}
    sub_agents:
      - {name: Sofia, role: SDR, icon: 👋, instruction: Qualify., act_when: {stages: [Triage]}}
      - {name: Aurora, role: Closer, instruction: Close., act_when: {stages: ["Closer*", Contract]}}
"""


def team():
    return load_text(_TEAM).file


@dataclass
class Office:
    stack: Stack
    workspace: str
    key: str
    key_id: str

    async def publish(self, file):
        await self.stack.publish(file, self.workspace)

    async def key_of(self, name, role):
        """`role` is "attendant", "builder" or "owner"."""
        request = config_pb2.CreateApiKeyRequest(workspace=self.workspace, name=name, role=f"ROLE_{role.upper()}")
        return await self.stack.config.CreateApiKey(request)

    async def messages(self, conversation_id):
        request = router_pb2.ListMessagesRequest(workspace=self.workspace, conversation_id=conversation_id)
        return [message.text for message in (await self.stack.router.ListMessages(request)).messages]

    async def conversation(self, conversation_id):
        request = router_pb2.GetConversationRequest(workspace=self.workspace, conversation_id=conversation_id)
        return (await self.stack.router.GetConversation(request)).conversation

    async def draft(self):
        return (await self.stack.config.GetDraft(config_pb2.GetDraftRequest(workspace=self.workspace))).draft.file

    async def put_in_draft(self, file):
        etag = (await self.stack.config.GetDraft(config_pb2.GetDraftRequest(workspace=self.workspace))).draft.etag
        file.workspace = self.workspace
        await self.stack.config.UpdateDraft(
            config_pb2.UpdateDraftRequest(workspace=self.workspace, file=file, etag=etag)
        )

    async def agent(self, index):
        return (await self.draft()).agents[0].sub_agents[index]

    async def live(self):
        return (await self.stack.config.GetVersion(config_pb2.GetVersionRequest(workspace=self.workspace))).version

    async def receive(self, text, address=PHONE, name="Marina", **fields):
        sender = router_pb2.Sender(address=address, name=name)
        request = router_pb2.SendMessageRequest(workspace=self.workspace, contact=sender, text=text, **fields)
        return (await self.stack.router.SendMessage(request)).turn

    async def contact(self):
        return (
            await self.stack.crm.GetContact(crm_pb2.GetContactRequest(workspace=self.workspace, address=PHONE))
        ).contact

    async def move(self, stage, address=PHONE):
        await self.stack.crm.CreateContact(crm_pb2.CreateContactRequest(workspace=self.workspace, address=address))
        request = crm_pb2.MoveDealRequest(workspace=self.workspace, address=address, funnel="Sales", stage=stage)
        await self.stack.crm.MoveDeal(request)

    async def next_delivery(self):
        stream = self.stack.router.StreamDeliveries(router_pb2.StreamDeliveriesRequest(workspace=self.workspace))
        try:
            return (await anext(stream)).delivery
        finally:
            await stream.aclose()
