"""How an LLM agent chooses among its sub-agents, and what each mode sees and returns."""

import pytest

from repasse.v1.turn_pb2 import FAILURE_REASON_BUDGET
from tests.router.office import (
    BROKEN,
    agent,
    prompt,
    remarks,
    said,
    status,
    transfer,
    transfers,
    triage,
    using,
)
from tests.router.rules_alone import hands_to, walk
from tests.support.fake_model import Answer


async def test_an_exact_stage_beats_a_prefix_and_a_longer_prefix_a_shorter():
    owners = {"Curto": "S*", "Longo": "SDR*", "Exato": "sdr"}
    children = [agent(name, act_when={"stages": [pattern]}) for name, pattern in owners.items()]
    team = triage(*children, funnel="Comercial")
    for stage, owner in (("SDR", "Exato"), ("SDR - 1º Follow Up", "Longo")):
        assert transfers(await walk(team, "oi", stage)) == [(owner, "stage")]


async def test_the_model_is_offered_only_children_with_no_stages_and_reads_their_rules(open_team, model):
    rules = {"description": "Dúvidas de INSS.", "always": True, "intents": ["aposentar"], "keywords": ["benefício"]}
    children = (
        agent("Previdência", role="Especialista", description="Cuida de aposentadorias.", act_when=rules),
        agent("Aurora", act_when={"stages": ["Closer"]}),
    )
    office = await open_team(agent("Recepção", *children, funnel="Comercial"))
    model.play(Recepção=[transfer("Aurora"), "Eu mesma respondo."])
    assert said(await office.send()) == [("Recepção", "Eu mesma respondo.")]
    system = model.calls[0].system + model.calls[0].situation
    for told in ("Especialista", "Cuida de", "Dúvidas de INSS", "any message", "aposentar", "benefício", "Triagem"):
        assert told in system
    assert "Aurora" not in system + str(model.calls[0].tools)
    assert "Previdência" in str(model.calls[1].tool_results)


async def test_the_first_valid_transfer_wins(open_team, model):
    office = await open_team(triage(agent("A"), agent("B"), agent("C")))
    model.play(Triagem=Answer(calls=[("transfer_to_agent", {"agent_name": name}) for name in ("Z", "C", "B")]))
    assert transfers(await office.send()) == [("C", "model")]


@pytest.mark.parametrize("corrections", [0, 3])
async def test_corrections_bound_the_orchestrators_calls(open_team, model, corrections):
    office = await open_team(triage(agent("A"), agent("B"), rule={"corrections": corrections}))
    await office.send()
    assert model.callers == ["Triagem"] * (1 + corrections) + ["A"]


async def test_a_corrected_choice_says_so(open_team, model):
    office = await open_team(triage(agent("A"), agent("B")))
    model.play(Triagem=["hmm", transfer("B")])
    assert transfers(await office.send()) == [("B", "correction")]
    assert prompt(model.calls[-1]) == "oi"


async def test_the_fallback_answers_when_the_orchestrator_or_the_chosen_child_fails(open_team, model):
    office = await open_team(triage(agent("A"), agent("B")))
    model.play(Triagem=[BROKEN, transfer("B")], B=using("add_tag", BROKEN, tag="perdida"))
    assert transfers(await office.send()) == [("A", "fallback")]
    assert transfers(await office.send()) == [("B", "model"), ("A", "fallback")]
    assert (await office.contact()).tags == []


async def test_transfers_reach_the_eighth_level_on_an_inherited_model(open_team, model):
    team = agent("N8")
    for level in range(7, 0, -1):
        team = agent(f"N{level}", team, model="chat/own" if level == 4 else "")
    office = await open_team(team)
    model.play(**{f"N{level}": transfer(f"N{level + 1}") for level in range(1, 8)})
    assert (await office.send()).replies[0].agent_path == "N1/N2/N3/N4/N5/N6/N7/N8"
    assert [call.model for call in model.calls] == ["claude-haiku-5-5"] * 3 + ["own"] * 5


async def test_a_task_returns_to_its_orchestrator_by_rule(open_team, model):
    office = await open_team(agent("Ana", agent("Cálculo", mode="AGENT_MODE_TASK")))
    model.play(Ana=["Olá.", transfer("Cálculo", brief="some 2 e 2"), "Dá quatro."], Cálculo="resultado: 4")
    await office.send("bom dia")
    turn = await office.send("quanto é?")
    assert said(turn) == [("Ana", "Dá quatro.")]
    assert all(text in prompt(model.calls[2]) for text in ("bom dia", "some 2 e 2"))
    assert "resultado: 4" in prompt(model.calls[3])
    assert len(remarks(turn, "task_return")) == 1
    assert await office.history() == ["bom dia", "Olá.", "quanto é?", "Dá quatro."]


async def test_under_routing_only_a_tasks_text_is_the_reply():
    team = triage(agent("Geral"), agent("Cálculo", mode="AGENT_MODE_TASK"))
    assert said(await walk(team, Triagem=hands_to("Cálculo"), Cálculo="4")) == [("Cálculo", "4")]


async def test_an_endless_round_of_tasks_ends_at_the_budget(open_team, model):
    office = await open_team(agent("Ana", agent("Cálculo", mode="AGENT_MODE_TASK"), max_model_calls=7))
    model.play(Ana=transfer("Cálculo"))
    turn = await office.send()
    assert (status(turn), turn.error.reason) == ("failed", FAILURE_REASON_BUDGET)
    assert turn.usage.model_calls == len(model.calls) == 7


async def test_a_single_turn_agent_sees_no_history(open_team, model):
    office = await open_team(triage(agent("FAQ", mode="AGENT_MODE_SINGLE_TURN")))
    await office.send("primeira")
    await office.send("segunda")
    assert model.calls_of("FAQ")[1].messages == [("user", "segunda")]
