"""Short ways to build a team, script its model, and play its contacts."""

import asyncio
import inspect
import re
from contextlib import aclosing
from datetime import timedelta

from google.protobuf.message_factory import GetMessageClass

from repasse.team import agents
from repasse.v1 import crm_pb2, router_pb2, turn_pb2
from repasse.v1.config_pb2 import PublishRequest
from repasse.v1.workspace_pb2 import Agent, WorkspaceFile
from tests.support.fake_model import Answer, FakeModel
from tests.support.waiting import eventually

PHONE = "5531988887777"
FUNNEL = {
    "name": "Comercial",
    "stages": [{"name": "Triagem"}, {"name": "SDR"}, {"name": "Desqualificado", "kind": "STAGE_KIND_LOST"}],
    "vocabulary": [{"name": "SDR - 1º Follow Up"}, {"name": "Closer"}],
}
BROKEN = Answer(status=400)
"""A failure that the executor does not retry."""


def seconds(count):
    return timedelta(seconds=count)


def agent(name, *children, **fields):
    """Its instruction starts with its name, by which `Model` knows who is calling."""
    return Agent(name=name, sub_agents=children, instruction=f"[{name}] {fields.pop('instruction', '')}", **fields)


def workflow(kind, name, *children, **fields):
    return Agent(name=name, type=f"AGENT_TYPE_{kind.upper()}", sub_agents=children, **fields)


def triage(*children, **fields):
    """A routing-only orchestrator whose fallback is its first child."""
    return agent("Triagem", *children, routing_only={"fallback": children[0].name, **fields.pop("rule", {})}, **fields)


def sales(**fields):
    """Routes by stage: Sofia, then Aurora."""
    sofia = agent("Sofia", act_when={"stages": ["Triagem", "SDR*"]}, **fields.pop("sofia", {}))
    return triage(sofia, agent("Aurora", act_when={"stages": ["Closer*"]}), funnel="Comercial", **fields)


def calling(tool, **arguments):
    return Answer(calls=[(tool, arguments)])


def transfer(name, **arguments):
    return calling("transfer_to_agent", agent_name=name, **arguments)


def using(tool, then, **arguments):
    """Calls a tool once in each run, and then answers."""
    return lambda call: then if call.tool_results else calling(tool, **arguments)


def said(turn):
    return [(reply.agent, reply.text) for reply in turn.replies]


def transfers(turn):
    name = turn_pb2.TransferReason.Name
    steps = [step.transfer for step in turn.trail if step.HasField("transfer")]
    return [(step.to, name(step.reason).removeprefix("TRANSFER_REASON_").lower()) for step in steps]


def remarks(turn, kind):
    wanted = turn_pb2.RemarkKind.Value(f"REMARK_KIND_{kind.upper()}")
    return [step.remark.detail for step in turn.trail if step.remark.kind == wanted]


def status(turn):
    return turn_pb2.TurnStatus.Name(turn.status).removeprefix("TURN_STATUS_").lower()


def caller(call):
    named = re.match(r"\[(.*?)\]", call.system)
    return named and named[1]


def prompt(call):
    return "\n".join(text for _, text in call.messages)


class Hold:
    """A model's answer that waits until the test lets it go."""

    def __init__(self, answer="ok"):
        self.answer, self.calls = answer, asyncio.Queue()
        self._released = asyncio.Event()

    async def __call__(self, call):
        self.calls.put_nowait(call)
        await self._released.wait()
        return self.answer(call) if callable(self.answer) else self.answer

    async def reached(self):
        return await asyncio.wait_for(self.calls.get(), 30)

    def release(self):
        self._released.set()


class Model(FakeModel):
    def play(self, **by_agent):
        """Each agent's answer: one, a function of the call, or a list whose last item repeats. The default is "ok"."""

        async def answer(call):
            found = by_agent.get(caller(call), "ok")
            if isinstance(found, list):
                found = found.pop(0) if len(found) > 1 else found[0]
            found = found(call) if callable(found) else found
            return await found if inspect.isawaitable(found) else found

        self.answer = answer

    @property
    def callers(self):
        return [caller(call) for call in self.calls]

    def calls_of(self, name):
        return [call for call in self.calls if caller(call) == name]


class Office:
    """One workspace. Any RPC of the router or the CRM is a method that takes the request's other fields."""

    def __init__(self, stack, workspace, model):
        self.stack, self.workspace, self._model = stack, workspace, model

    def __getattr__(self, rpc):
        for stub, module in ((self.stack.router, router_pb2), (self.stack.crm, crm_pb2)):
            (service,) = module.DESCRIPTOR.services_by_name.values()
            if method := service.methods_by_name.get(rpc):
                kind, call = GetMessageClass(method.input_type), getattr(stub, rpc)
                return lambda **fields: call(kind(workspace=self.workspace, **fields))
        raise AttributeError(rpc)

    def on(self, stack):
        return Office(stack, self.workspace, self._model)

    def file(self, *roots, **fields):
        file = WorkspaceFile(workspace=self.workspace, agents=roots, **{"funnels": [FUNNEL], **fields})
        for root in file.agents:
            root.id = root.id or "team"
            for member in filter(agents.is_llm, [root] if agents.is_llm(root) else agents.subtree(root)):
                member.model = member.model or self._model
        return file

    async def publish(self, *roots, abandon=False, **fields):
        request = PublishRequest(
            workspace=self.workspace, file=self.file(*roots, **fields), abandon_conversations=abandon
        )
        await self.stack.config.Publish(request)

    async def send(self, text="oi", address=PHONE, **fields):
        return (await self.SendMessage(text=text, **{"contact": {"address": address}, **fields})).turn

    def start(self, *arguments, **fields):
        return asyncio.ensure_future(self.send(*arguments, **fields))

    async def job(self, text="oi", **fields):
        return (await self.SendMessage(text=text, **fields)).turn

    async def enqueue(self, text="oi", address=PHONE, **fields):
        return await self.EnqueueMessage(text=text, **{"contact": {"address": address}, **fields})

    async def outcome(self, accepted):
        """Waits for the outcome of an enqueued message."""

        async def ended():
            turn = (await self.GetTurn(request_id=accepted.request_id)).turn
            return status(turn) != "pending" and turn

        return await eventually(ended)

    async def take(self, count, *, ack=True, **fields):
        taken = []
        async with asyncio.timeout(30), aclosing(self.StreamDeliveries(**fields)) as stream:
            async for event in stream:
                taken.append(event.delivery)
                if ack:
                    await self.AckDeliveries(ids=[event.delivery.id])
                if len(taken) == count:
                    return taken
        return taken

    async def records(self, kind, address=PHONE):
        exported = [record async for record in self.ExportContact(address=address)]
        return [getattr(record, kind) for record in exported if record.HasField(kind)]

    async def conversation(self, address=PHONE):
        (listed,) = (await self.ListConversations(address=address)).conversations
        return (await self.GetConversation(conversation_id=listed.id)).conversation

    async def history(self, address=PHONE):
        listed = await self.ListMessages(conversation_id=(await self.conversation(address)).id, page_size=500)
        return [message.text for message in listed.messages]

    async def contact(self, address=PHONE):
        return (await self.GetContact(address=address)).contact

    async def stage(self, address=PHONE):
        return (await self.contact(address)).deals[0].stage

    async def move(self, stage, address=PHONE):
        await self.MoveDeal(address=address, funnel="Comercial", stage=stage)


class Offices:
    def __init__(self, stack, model="chat/any"):
        self._stack, self._model = stack, model

    async def __call__(self, *roots, **fields):
        office = Office(self._stack, await self._stack.new_workspace(), self._model)
        await office.publish(*roots, **fields)
        return office
