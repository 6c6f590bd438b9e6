"""The tools that end a run, and routing-only runs."""

import pytest

from tests.executor.runs import CRM, calling
from tests.support.fake_model import Answer

TARGETS = {"targets": [{"name": "Família"}, {"name": "Agente de Triagem Processual"}]}
ROUTING = TARGETS | {"routing_only": True}
VALID_NAMES = "`agent_name` must be one of: Família, Agente de Triagem Processual."
NUMBER = '{"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}'


def transfer(name, **more):
    return "transfer_to_agent", {"agent_name": name, **more}


@pytest.mark.parametrize("chosen", ["Família", " FAMILIA ", "Fami\u0301lia"])
async def test_a_transfer_is_matched_folded_and_drops_the_text_beside_it(run_on_each_api, fake, chosen):
    fake.replay(Answer("Vou transferir.", [transfer(chosen)]))
    ran = await run_on_each_api(**TARGETS)
    assert (len(ran.events), ran.outcome.transfer.to, "Vou" in str(ran.events)) == (1, "Família", False)
    offered = fake.calls[0].tools["transfer_to_agent"]["properties"]["agent_name"]["enum"]
    assert offered == ["Família", "Agente de Triagem Processual"]


async def test_the_first_valid_transfer_wins_after_the_responses_other_calls(run_on_each_api, fake):
    calls = [transfer("Fechamento"), transfer("Família"), ("add_tag", {"tag": "bpc"})]
    fake.replay(Answer(calls=[*calls, transfer("Agente de Triagem Processual")]))
    ran = await run_on_each_api(**TARGETS, **CRM)
    assert (ran.outcome.transfer.to, [change.add_tag for change in ran.outcome.changes]) == ("Família", ["bpc"])


async def test_an_invalid_target_is_a_tool_error_that_the_model_can_mend(run_on_each_api, fake):
    fake.replay(Answer(calls=[transfer("Sofia")]), Answer(calls=[transfer("Família")]))
    assert (await run_on_each_api(**TARGETS)).outcome.transfer.to == "Família"
    assert fake.calls[1].tool_results == [f"Error: {VALID_NAMES}"]


@pytest.mark.parametrize("call", [transfer("Aurora"), ("exit_loop", {"result": "x"}), ("hand_to_human", {})])
async def test_an_ending_that_was_not_offered_is_a_tool_error(run_on_each_api, fake, call):
    fake.replay(Answer(calls=[call]), "Eu mesma respondo.")
    ran = await run_on_each_api(**CRM)
    assert (ran.outcome.text, "no such tool" in ran.tool_call.result) == ("Eu mesma respondo.", True)


async def test_a_routing_only_run_has_the_transfer_alone(run_on_each_api, fake):
    fake.replay(Answer(calls=[("add_tag", {"tag": "x"}), transfer("Família")]))
    ran = await run_on_each_api(**ROUTING, **CRM, hand_to_human=True, exit_loop=True)
    assert (list(fake.calls[0].tools), list(ran.outcome.changes)) == (["transfer_to_agent"], [])
    assert ran.outcome.transfer.to == "Família"


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ("Qual sua idade?", "The response did not call transfer_to_agent."),
        ("", "The response did not call transfer_to_agent."),
        (Answer("Qual sua idade?", [transfer("Fechamento")]), VALID_NAMES),
        (Answer(calls=[transfer(["Família"])]), VALID_NAMES),
        (Answer(calls=[("transfer_to_agent", "[")]), "The arguments must be a JSON object."),
    ],
)
async def test_a_routing_only_run_ends_at_one_response_and_keeps_none_of_its_text(run_on_each_api, fake, answer, fault):
    fake.replay(answer)
    ran = await run_on_each_api(**ROUTING)
    assert (ran.outcome.no_transfer, len(fake.calls), "idade" in str(ran.events)) == (fault, 1, False)


async def test_only_a_task_takes_a_brief_and_it_must_match_its_schema(run_on_each_api, fake):
    targets = [{"name": "Conversa"}, {"name": "Cálculo", "task": True, "brief_schema": NUMBER}]
    fake.replay(Answer(calls=[transfer("Conversa", brief="x")]))
    assert (await run_on_each_api(targets=targets)).outcome.transfer.brief == ""
    fake.replay(Answer(calls=[transfer("Cálculo", brief="some")]), Answer(calls=[transfer("Cálculo", brief={"n": 1})]))
    ran = await run_on_each_api(targets=targets)
    assert (NUMBER in ran.tool_call.result, ran.outcome.transfer.brief) == (True, '{"n": 1}')


async def test_exit_loop_ends_the_run_with_its_result(run_on_each_api, fake):
    fake.replay(calling("exit_loop", result=" "), calling("exit_loop", result="Texto final"))
    assert (await run_on_each_api(exit_loop=True)).outcome.loop_exit == "Texto final"


async def test_hand_to_human_ends_the_run_with_its_reason_farewell_and_changes(run_on_each_api, fake):
    call = "hand_to_human", {"reason": "pediu", "farewell": "Já chamo."}
    fake.replay(Answer(calls=[call, ("add_tag", {"tag": "urgente"})]))
    outcome = (await run_on_each_api(hand_to_human=True, **CRM)).outcome
    assert (outcome.human.reason, outcome.human.farewell, len(outcome.changes)) == ("pediu", "Já chamo.", 1)
