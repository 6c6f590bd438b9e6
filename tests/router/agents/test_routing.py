"""Who speaks, on every model API. What a turn changes in the CRM runs on both databases instead."""

import asyncio
import json

import pytest

from repasse.v1.turn_pb2 import CAUSE_KIND_MOVE_OVERTAKEN, REMARK_KIND_CHANGE_SKIPPED
from tests.router.office import (
    BROKEN,
    Hold,
    agent,
    calling,
    prompt,
    remarks,
    said,
    sales,
    status,
    transfer,
    transfers,
    triage,
    using,
)
from tests.support.fake_model import Answer

pytestmark = pytest.mark.one_database


@pytest.fixture
def open_team(open_team_on_each_api):
    return open_team_on_each_api


def subjects(**fields):
    return triage(agent("Geral"), agent("Assistencial"), agent("Família"), **fields)


async def test_an_orchestrator_that_only_talks_is_corrected_once_and_never_heard(open_team, model):
    office = await open_team(subjects())
    model.play(Triagem="Qual sua idade?", Geral="Como posso ajudar?")
    turn = await office.send()
    assert model.callers == ["Triagem", "Triagem", "Geral"]
    assert (said(turn), transfers(turn)) == ([("Geral", "Como posso ajudar?")], [("Geral", "fallback")])
    await office.send("e agora?")
    assert not any("Qual sua idade" in json.dumps(call.body) for call in model.calls)
    assert "Qual sua idade" not in str(turn) + str(await office.history())


@pytest.mark.parametrize("target", ["Fechamento", "Triagem"])
async def test_an_invalid_target_gets_one_correction_with_the_valid_names(open_team, model, target):
    office = await open_team(subjects())
    model.play(Triagem=transfer(target))
    turn = await office.send()
    assert "Geral, Assistencial, Família" in prompt(model.calls[1])
    assert (len(remarks(turn, "correction")), transfers(turn)) == (1, [("Geral", "fallback")])


async def test_a_leaf_cannot_transfer(open_team, model):
    office = await open_team(subjects())
    model.play(Triagem=transfer("Família"), Família=using("transfer_to_agent", "Sou eu mesma.", agent_name="Geral"))
    turn = await office.send()
    assert "transfer_to_agent" not in model.calls[1].tools
    assert said(turn) == [("Família", "Sou eu mesma.")]
    assert [step.tool_call.failed for step in turn.trail if step.agent == "Família" and step.tool_call.tool] == [True]


async def test_every_turn_starts_at_the_root(open_team, model):
    office = await open_team(subjects())
    model.play(Triagem=[transfer("Assistencial"), transfer("familia")], Assistencial="Sobre o BPC.")
    first, second = await office.send("quero o BPC"), await office.send("e pensão por morte?")
    assert transfers(first) + transfers(second) == [("Assistencial", "model"), ("Família", "model")]
    assert second.replies[0].agent_path == "Triagem/Família"
    assert "spoke last: Assistencial" in model.calls[2].situation
    assert model.calls[3].messages == [
        ("user", "quero o BPC"),
        ("assistant", "Sobre o BPC."),
        ("user", "e pensão por morte?"),
    ]


async def test_a_name_is_shown_as_written(open_team, model):
    office = await open_team(triage(agent("Geral"), agent("Agente de Triagem Processual")))
    model.play(Triagem=transfer("Agente de Triagem Processual"))
    assert said(await office.send()) == [("Agente de Triagem Processual", "ok")]


async def test_a_tag_beside_a_transfer_is_applied_and_the_text_is_dropped(open_team, model):
    office = await open_team(agent("Recepção", agent("Vendas")))
    calls = [("add_tag", {"tag": "quente"}), ("transfer_to_agent", {"agent_name": "Vendas"})]
    model.play(Recepção=Answer("Vou transferir.", calls=calls))
    assert said(await office.send()) == [("Vendas", "ok")]
    assert (await office.contact()).tags == ["quente"]


async def test_a_move_takes_effect_on_the_next_message_with_no_routing_call(open_office, model):
    office = await open_office(sales())
    model.play(Sofia=using("move_deal", "Perfeito.", stage="closer"), Aurora="Vamos fechar?")
    first, second = await office.send(), await office.send()
    assert said(first) + said(second) == [("Sofia", "Perfeito."), ("Aurora", "Vamos fechar?")]
    assert transfers(first) + transfers(second) == [("Sofia", "stage"), ("Aurora", "stage")]
    assert model.callers == ["Sofia", "Sofia", "Aurora"]
    move = (await office.ListDealMoves()).moves[-1]
    assert (move.stage, move.actor.name, move.actor.turn_id) == ("Closer", "Sofia", first.id)


async def test_an_unknown_stage_is_a_tool_error_and_creates_nothing(open_team, model):
    office = await open_team(sales())
    model.play(Sofia=using("move_deal", "Certo.", stage="Fechamento"))
    await office.send()
    assert "Closer" in str(model.calls[1].tool_results)
    stages = (await office.GetFunnel(name="Comercial")).funnel.stages
    assert [stage.name for stage in stages] == ["Triagem", "SDR", "Desqualificado"]


async def test_twenty_moves_at_once_create_one_stage(open_office, model):
    office = await open_office(sales())
    model.play(Sofia=using("move_deal", "Certo.", stage="Closer"))
    await asyncio.gather(*(office.send(address=f"contact-{number}") for number in range(20)))
    stages = (await office.GetFunnel(name="Comercial")).funnel.stages
    assert [stage.name for stage in stages] == ["Triagem", "SDR", "Closer", "Desqualificado"]
    assert (await office.CountDeals(funnel="Comercial")).deals == {"Closer": 20}


async def test_a_lost_deal_is_still_answered_by_the_fallback(open_office, model):
    office = await open_office(sales())
    model.play(Sofia=[calling("move_deal", stage="Desqualificado"), "Entendo."])
    await office.send()
    assert await office.stage() == "Desqualificado"
    assert transfers(await office.send()) == [("Sofia", "fallback")]
    assert set(model.callers) == {"Sofia"}


async def test_a_persons_move_beats_the_models(open_office, model):
    office = await open_office(sales())
    model.play(Sofia=(working := Hold(using("move_deal", "Certo.", stage="Closer"))))
    sending = office.start()
    await working.reached()
    await office.move("Desqualificado")
    working.release()
    [skipped] = (step.remark for step in (await sending).trail if step.HasField("remark"))
    assert (skipped.kind, skipped.cause.kind) == (REMARK_KIND_CHANGE_SKIPPED, CAUSE_KIND_MOVE_OVERTAKEN)
    assert await office.stage() == "Desqualificado"


async def test_inherited_sampling_defaults_reach_only_models_that_take_them(open_team, model):
    office = await open_team(agent("Recepção", agent("Vendas")))
    model.play(Recepção=transfer("Vendas"))
    assert status(await office.send()) == "completed"
    expected = (0.7, 0.95) if model.calls[1].model == "any" else (None, None)
    assert (model.calls[1].body.get("temperature"), model.calls[1].body.get("top_p")) == expected


async def test_thinking_stays_within_its_agents_loop(open_team, model):
    """The fake model refuses a block that is dropped in its loop, or that shows up outside it."""
    office = await open_team(agent("Recepção", agent("Vendas")))
    tagging = Answer(calls=[("add_tag", {"tag": "novo"})], thinking=True)
    moving_on = Answer(calls=[("transfer_to_agent", {"agent_name": "Vendas"})], thinking=True)
    model.play(Recepção=[tagging, moving_on], Vendas=Answer("Olá.", thinking=True))
    assert said(await office.send()) + said(await office.send()) == [("Vendas", "Olá.")] * 2


async def test_an_empty_answer_after_a_tool_is_asked_again_without_repeating_the_tool(open_team, model):
    office = await open_team(agent("Ana"))
    model.play(Ana=[calling("add_note", text="ligou"), "", "Anotado."])
    assert said(await office.send()) == [("Ana", "Anotado.")]
    assert [note.text for note in await office.records("note")] == ["ligou"]


async def test_a_failed_turn_apologises_and_leaves_no_change(open_office, model):
    office = await open_office(agent("Ana", output_key="resposta"))
    model.play(Ana=using("add_tag", BROKEN, tag="quente"))
    turn = await office.send()
    assert (status(turn), turn.error.agent_path) == ("failed", "Ana")
    assert turn.replies[0].text.startswith("Desculpe")
    assert ((await office.contact()).tags, (await office.conversation()).outputs) == ([], {})
