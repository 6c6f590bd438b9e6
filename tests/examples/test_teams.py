"""Each example team, run as its first lines say."""

import asyncio
import re
import shlex
from contextlib import aclosing

import pytest

from repasse.client import Client
from repasse.client.files import load_file
from repasse.v1.crm_pb2 import GetContactRequest, GetFunnelRequest, MoveDealRequest
from tests.support.commands import EXAMPLES
from tests.support.fake_model import KEY, Answer, FakeModel
from tests.support.stack import ADMIN_KEY
from tests.support.waiting import eventually

SHOWS = {
    "clinic": [
        "Bia searches “horário aos sábados”: clinic/manual.md",
        "Bia calls load_skill(remarcacao)",
        "prefere?\n  [document] preparo.txt\n  1. Manhã\n  2. Tarde\n",
        "3 passed",
    ],
    "contract-analysis": ["saved as clausulas: 1. ", 'saved as riscos: {"riscos"', "\nRedator: Não recomendo"],
    "law-office": ["\nLia: Sinto muito.", "2 passed"],
    "shop": ["\nTéo: A mochila custa", "3 passed"],
    "pacheco": ["\nAcolhimento: Olá! Sou a Ana", "Accuracy: 66.7% (20 of 30)"],
    "research-team": ["saved as custos", "saved as mercado", "saved as regras", "\nEditor: A ideia"],
    "revision-loop": ["loop exit: in round 2", "\nRevisor: Oi, Lúcia!"],
    "serafim": ["\nSofia: Olá! Sou a Sofia"],
}
FILES = sorted(EXAMPLES.glob("*.yaml"))


@pytest.fixture
def repasse(repasse):
    (repasse.folder / "examples").symlink_to(EXAMPLES)
    return repasse


@pytest.fixture
async def client(stack):
    async with Client(stack.address, ADMIN_KEY) as client:
        yield client


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
async def test_the_commands_in_its_header_run_with_no_warning_and_no_failure(repasse, file):
    shown = ""
    for line in re.findall(r"^#   repasse (.+)", file.read_text(), re.MULTILINE):
        command, _, piped = line.partition(" < ")
        result = await repasse(*shlex.split(command), stdin=(repasse.folder / piped).read_bytes() if piped else "Oi\n")
        warnings = [line for line in result.err.splitlines() if file.stem != "shop" or "win a deal" not in line]
        assert warnings == [] and "failed" not in result.out.replace(" 0 failed", "")
        shown += result.out
    assert [text for text in SHOWS[file.stem] if text not in shown] == []


async def test_a_real_model_is_handed_each_step_of_the_contract_analysis(repasse):
    risks = '{"riscos": [{"clausula": "4", "gravidade": "alta", "motivo": "Multa integral."}]}'
    async with FakeModel() as fake:
        fake.replay("4. Multa de 100%.", Answer(risks), "Não assine.")
        result = await repasse(
            *("chat", "examples/contract-analysis.yaml", "--job", "--var", "parte=contratada"),
            *("--model", "openai/gpt-6-luna"),
            stdin=(EXAMPLES / "contract.txt").read_bytes(),
            env={"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{fake.url}/v1"},
        )
    _, analyst, writer = fake.calls
    assert "a parte contratada" in analyst.system and "4. Multa de 100%." in analyst.system
    assert "Multa integral." in writer.system
    assert "\nRedator: Não assine.\n" in result.out and fake.refusals == []


async def test_aurora_keeps_the_contact_while_the_backend_moves_the_deal(stack, client):
    workspace = await stack.publish(load_file(EXAMPLES / "serafim.yaml").file)
    who = {"workspace": workspace, "address": "5531900000001"}
    await client.send(workspace, "Oi", contact=who["address"])
    for stage, speaker in (
        *((stage, "Aurora") for stage in ("Closer - 2º Follow Up", "Contrato Gerado", "Aguardando Assinatura")),
        ("Gerar Financeiro", "Aurora"),
        ("Desqualificado", "Sofia"),
    ):
        await client.crm.MoveDeal(MoveDealRequest(**who, funnel="Comercial", stage=stage))
        turn = await client.send(workspace, "E agora?", contact=who["address"])
        assert (turn.replies[0].agent, turn.usage.model_calls) == (speaker, 1)
    funnel = (await client.crm.GetFunnel(GetFunnelRequest(workspace=workspace, name="Comercial"))).funnel
    assert len(funnel.stages) == 13


async def test_a_silent_lead_gets_three_follow_ups_and_is_then_disqualified(stack, client):
    file = load_file(EXAMPLES / "serafim.yaml").file
    for follow_up in file.agents[0].follow_ups:
        follow_up.after.FromSeconds(1)
        follow_up.ClearField("allowed_hours")
    workspace = await stack.publish(file)
    await client.send(workspace, "Oi", contact="5531900000001")
    async with asyncio.timeout(60), aclosing(client.deliveries(workspace)) as deliveries:
        for _ in range(3):
            delivery = await anext(deliveries)
            assert delivery.reply.agent == "Sofia"
            await client.ack(workspace, delivery.id)

    async def is_disqualified():
        found = await client.crm.GetContact(GetContactRequest(workspace=workspace, address="5531900000001"))
        return found.contact.deals[0].stage == "Desqualificado"

    assert await eventually(is_disqualified)
