"""The conversations of the `money` scenario: serafim's agents, and a contact who writes at a set pace."""

import json
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import cycle

from repasse.client.files import load_text
from repasse.v1.config_pb2 import CreateWorkspaceRequest, PublishRequest, PublishSandboxRequest
from repasse.v1.crm_pb2 import MoveDealRequest
from repasse.v1.router_pb2 import GetConversationRequest, SkipTimeRequest
from tests.load.workload import ROOT, WINDOW
from tests.support.fake_model import Answer
from tests.support.waiting import eventually

MINUTE, DAY = 60, 86_400
_START = datetime(2030, 3, 4, 12, tzinfo=UTC)
_PHONE = "+5511987654321"
_STAGES = {"Sofia": "SDR", "Aurora": "Closer"}
_SUBJECTS = "as férias", "as horas extras", "o aviso prévio", "o fundo de garantia", "o décimo terceiro", "o registro"
_QUESTION = "E {}, como fica no meu caso? A empresa nunca acertou isso comigo."
_REPLY = (
    "Entendi. Sobre {}, o advogado confere nos seus holerites o que ficou por pagar e inclui tudo no mesmo pedido. "
    "Você ainda tem esses papéis, ou alguma mensagem da empresa sobre isso?"
)
_SUMMARY = "O contato diz que foi demitido, e perguntou por verbas que a empresa não pagou. Tem os holerites.\n" * 8


@dataclass(frozen=True)
class Sale:
    title: str
    gaps: tuple
    """The seconds before each message, over and over."""
    agents: tuple = ("Sofia",)
    """Who answers, likewise."""
    saves: bool = False
    """Whether the agent changes the record in each turn, which takes a second call."""
    summarises: bool = True

    def turns(self, count):
        """Each one's time, agent and message."""
        now = _START
        for number, gap, agent in zip(range(count), cycle(self.gaps), cycle(self.agents)):
            now += timedelta(seconds=gap)
            yield now, agent, _QUESTION.format(_SUBJECTS[number % len(_SUBJECTS)])


def serafim(model="", *, summarises=True):
    """Without `checks`, which add nothing to a prompt and which the baseline lacks."""
    file = load_text((ROOT / "examples/serafim.yaml").read_text()).file
    (root,) = file.agents
    root.model, root.bot_cap.turns = model, 10_000
    for agent in (root, *root.sub_agents):
        agent.ClearField("checks")
    if not summarises:
        root.ClearField("memory")
    return file


def instruction_of(name):
    (root,) = serafim().agents
    written = next(agent.instruction for agent in root.sub_agents if agent.name == name)
    return written.replace("{{escritorio}}", root.variables["escritorio"])


def _answering(model, sale):
    def answer(call):
        count = len(model.calls)
        if "You keep the summary" in call.system:
            return f"{_SUMMARY}Mensagens lidas: {count}."
        if sale.saves and not call.tool_results:
            return Answer(calls=[("update_contact", {"fields": {"salario": str(2_000 + count)}})])
        return _REPLY.format(_SUBJECTS[count % len(_SUBJECTS)])

    model.reset()
    model.answer = answer


def _sent_since(model, turns):
    assert not model.refusals, model.refusals
    return [call.body for call in model.calls[sum(len(bodies) for _, bodies in turns) :]]


async def on_repasse(client, model, name, sale, count):
    """Plays it in a new sandbox, whose clock skips the gaps. Gives each turn's time and requests, a summary's too."""
    _answering(model, sale)
    file = serafim(name, summarises=sale.summarises)
    file.workspace = f"sale-{uuid.uuid4().hex[:8]}"
    await client.config.CreateWorkspace(CreateWorkspaceRequest(workspace=file.workspace))
    await client.config.Publish(PublishRequest(workspace=file.workspace, file=file))
    await client.config.PublishSandbox(PublishSandboxRequest(workspace=file.workspace))
    twin, turns, unsummarised = f"{file.workspace}~sandbox", [], 0
    contact = {"address": _PHONE, "name": "Marina Duarte"}

    async def summary():
        request = GetConversationRequest(workspace=twin, conversation_id=turn.conversation_id)
        return (await client.router.GetConversation(request)).conversation.summary

    async def is_summarised():
        return f"Mensagens lidas: {len(model.calls)}." in await summary()

    for now, agent, text in sale.turns(count):
        await client.router.SkipTime(SkipTimeRequest(workspace=twin, contact=contact, end_time=now))
        await client.crm.MoveDeal(
            MoveDealRequest(workspace=twin, address=_PHONE, funnel="Comercial", stage=_STAGES[agent])
        )
        turn = await client.send(twin, text, contact=_PHONE)
        assert [reply.agent for reply in turn.replies] == [agent], turn
        if sale.summarises and (unsummarised := unsummarised + 2) > WINDOW:
            await eventually(is_summarised)
            unsummarised = WINDOW // 2
        turns.append((now.timestamp(), _sent_since(model, turns)))
    return turns


async def on_peer(peer, model, sale, count):
    """The record and the clock follow the instruction, as in the libraries' examples of a dynamic one."""
    _answering(model, sale)
    turns, instructions = [], {name: instruction_of(name) for name in sale.agents}
    for now, agent, text in sale.turns(count):
        record = json.dumps({"name": "Marina Duarte", "stage": _STAGES[agent]})
        await peer.answer(sale.title, f"{instructions[agent]}\nContact: {record}\nNow: {now:%A %Y-%m-%d %H:%M}", text)
        turns.append((now.timestamp(), _sent_since(model, turns)))
    return turns
