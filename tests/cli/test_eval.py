"""`eval` and `draft-prompt`, which work on a file and store nothing."""

import json

from repasse.v1.crm_pb2 import ListContactsRequest
from tests.support.fake_model import KEY, Answer

CASES = (
    "\ufeffMensagem;Esperado;Etapa\r\nQuero uma troca;José;\r\nOi;Ana;\r\nVeio quebrado;José;\r\nE aí?;Bia;proposta\r\n"
)


async def test_eval_needs_no_server_and_shows_accuracy_confusion_and_misses(offline, team):
    lines = (await offline("eval", team, offline.write("casos.csv", CASES))).out.splitlines()
    assert lines[:2] == ["Accuracy: 75.0% (3 of 4)", "Decided by: model 3, stage 1"]
    assert lines[2].startswith("Per decision: 0.75 model calls")
    rows = [" ".join(line.split()) for line in lines]
    assert {"1 José 1 1 ·", "2 Ana · 1 ·", "3 Bia · · 1", "4 Veio quebrado José Ana (model)"} <= set(rows)
    assert "scripted" in lines[-1]


async def test_eval_exits_1_only_under_the_minimum_and_stores_nothing(repasse, stack, team, published):
    cases = repasse.write("casos.csv", CASES)
    await repasse("eval", team, cases, "--min-accuracy", "75%")
    result = await repasse("eval", team, cases, "--min-accuracy", "0,76", "--json", status=1)
    assert json.loads(result.out)["confusion"] == {"José": {"José": 1, "Ana": 1}, "Ana": {"Ana": 1}, "Bia": {"Bia": 1}}
    assert result.err == "Accuracy is below 76.0%.\n"
    assert not (await stack.crm.ListContacts(ListContactsRequest(workspace=published))).contacts


async def test_eval_asks_the_named_model_with_the_history(repasse, team, model):
    model.replay(Answer(calls=[("transfer_to_agent", {"agent_name": "José"})]))
    case = {"message": "Ontem", "expected": "José", "history": ["contato: Veio quebrado", "José: Quando chegou?"]}
    result = await repasse("eval", team, repasse.write("casos.jsonl", json.dumps(case)), "--model", "chat/x", "--json")
    scores = json.loads(result.out)
    assert (scores["accuracy"], scores["scripted"]) == (1, False) and scores["input_tokens_per_decision"] > 0
    assert "Quando chegou?" in json.dumps(model.calls[0].body)


async def test_eval_says_when_failed_calls_distort_the_figures(repasse, team, model):
    model.replay(Answer(status=401))
    result = await repasse("eval", team, repasse.write("casos.csv", CASES), "--model", "chat/x")
    assert "3 model calls failed, which distorts these figures" in result.out


async def test_faulty_cases_are_all_reported_before_any_model_call(repasse, team, model):
    cases = repasse.write("casos.csv", "mensagem;esperado\nOi;Ana\nOi;Josué\n;Ana\n")
    result = await repasse("eval", team, cases, "--model", "chat/x", status=1)
    assert [line.split(": ")[0] for line in result.err.splitlines()] == ["casos.csv:3", "casos.csv:4"]
    assert model.calls == []
    assert "outro.csv: No such file" in (await repasse("eval", team, "outro.csv", status=1)).err


async def test_draft_prompt_prints_the_instruction_alone(offline, team, model):
    model.replay("Você é José, das trocas.")
    provider = {"API": "chat", "BASE_URL": f"{model.url}/v1", "API_KEY": KEY}
    env = {f"REPASSE_PROVIDERS__LOCAL__{name}": value for name, value in provider.items()}
    result = await offline("draft-prompt", team, "jose", "--model", "local/x", "--guidance", "prazo de 7 dias", env=env)
    assert result.out == "Você é José, das trocas.\n"
    prompt = json.dumps(model.calls[0].body, ensure_ascii=False)
    assert "Trocas." in prompt and "prazo de 7 dias" in prompt


async def test_draft_prompt_lists_the_agents_when_the_name_is_unknown(offline, team):
    result = await offline("draft-prompt", team, "Zé", status=1)
    assert result.err == "error: no agent is called 'Zé'; choose one of: Loja, Loja/Ana, Loja/José, Loja/Bia\n"


async def test_draft_prompt_does_not_pass_a_scripts_reply_off_as_an_instruction(offline, team):
    result = await offline("draft-prompt", team, "Ana", status=1)
    assert result.out == "" and "add --model" in result.err
