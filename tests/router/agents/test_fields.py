"""Each field of an agent changes what happens. Those that choose or compose agents are tested beside those rules."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from repasse.runtime.errors import InvalidArgument
from repasse.v1.turn_pb2 import FAILURE_REASON_SCHEMA, FAILURE_REASON_TIMEOUT
from tests.router.office import (
    BROKEN,
    PHONE,
    Hold,
    agent,
    calling,
    prompt,
    remarks,
    said,
    seconds,
    status,
    transfer,
    transfers,
    using,
    workflow,
)
from tests.router.rules_alone import FAILS, called, hands_to, walk

NUMBERED = json.dumps({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]})


async def test_only_double_braces_change_and_a_value_is_never_expanded_again(open_team, model):
    team = agent("Ana", instruction='Responda {"a":{"b":1}} {nome} R${{valor}}', variables={"valor": "10", "x": "!"})
    office = await open_team(team)
    await office.job()
    await office.job(variables={"valor": "{{x}}"})
    assert [call.system.splitlines()[0] for call in model.calls] == [
        '[Ana] Responda {"a":{"b":1}} {nome} R$10',
        '[Ana] Responda {"a":{"b":1}} {nome} R${{x}}',
    ]


async def test_built_in_keys_and_the_message_template(open_team, model):
    instruction = "{{contact.name}}|{{contact.tags}}|{{deal.stage}}|{{today}}"
    team = agent("Ana", instruction=instruction, user_message_template="Disse: {{message}}", funnel="Comercial")
    office = await open_team(team, time_zone="Pacific/Kiritimati")
    await office.CreateContact(address=PHONE)
    await office.AddTag(address=PHONE, tag="vip")
    days = {datetime.now(ZoneInfo("Pacific/Kiritimati")).date()}
    await office.send("olá", contact={"address": PHONE, "name": "Joana"})
    days.add(datetime.now(ZoneInfo("Pacific/Kiritimati")).date())
    assert any(f"Joana|vip|Triagem|{day}" in model.calls[0].system for day in days)
    assert prompt(model.calls[0]) == "Disse: olá"


async def test_variables_and_outputs_last_for_their_conversation(open_team, model):
    office = await open_team(
        agent("Ana", instruction="<{{plano}}/{{antes}}>", variables={"plano": "a"}, output_key="antes")
    )
    model.play(Ana=["um", BROKEN, "três"])
    assert remarks(await office.send(variables={"plano": "b"}), "empty_key") == ["antes"]
    await office.send()
    await office.send()
    await office.send(address="outro")
    assert [call.system.split()[1] for call in model.calls] == ["<b/>", "<b/um>", "<b/um>", "<a/>"]


async def test_sampling_and_max_tokens_are_sent_and_not_inherited(open_team, model):
    office = await open_team(agent("Ana", agent("Bia"), model="chat/x", temperature=0, top_p=0.5, max_tokens=77))
    model.play(Ana=transfer("Bia"))
    await office.send()
    own, child = (call.body for call in model.calls)
    assert (own["temperature"], own["top_p"], own.get("max_tokens") or own["max_completion_tokens"]) == (0, 0.5, 77)
    assert (child["temperature"], child["top_p"]) == (0.7, 0.95)
    assert 77 not in child.values()


async def test_timeout_bounds_an_agents_own_work_and_not_its_childrens(open_team, model):
    office = await open_team(
        agent("Ana", agent("Bia", timeout=seconds(2)), timeout=seconds(1), failure_reply="Já volto.")
    )
    model.play(Ana=transfer("Bia"), Bia=Hold())
    turn = await office.send()
    assert (turn.error.reason, turn.error.agent_path) == (FAILURE_REASON_TIMEOUT, "Ana/Bia")
    assert said(turn) == [("Ana", "Já volto.")]


async def test_an_empty_failure_reply_sends_nothing(open_team, model):
    office = await open_team(agent("Ana", failure_reply=""))
    model.play(Ana=BROKEN)
    turn = await office.send()
    assert (status(turn), said(turn)) == ("failed", [])


async def test_retry_repeats_an_attempt_and_keeps_only_the_last_ones_changes(open_team, model):
    office = await open_team(agent("Ana", retry={"attempts": 3, "initial_delay": seconds(0)}))
    model.play(Ana=[calling("add_tag", tag="perdida"), BROKEN, BROKEN, calling("add_tag", tag="mantida"), "Pronto."])
    turn = await office.send()
    assert (said(turn), len(remarks(turn, "failure"))) == ([("Ana", "Pronto.")], 2)
    assert (await office.contact()).tags == ["mantida"]


async def test_retry_waits_its_initial_delay():
    slow = agent("Ana", retry={"attempts": 2, "initial_delay": seconds(60)})
    turn = await walk(workflow("sequential", "Equipe", slow, timeout=seconds(1)), Ana=FAILS)
    assert (turn.error.reason, called(turn)) == (FAILURE_REASON_TIMEOUT, ["Ana"])


async def test_on_error_fallback_runs_the_sibling():
    team = agent("Ana", agent("Bia", on_error="ON_ERROR_FALLBACK", fallback_agent="Clara"), agent("Clara"))
    turn = await walk(team, Ana=hands_to("Bia"), Bia=FAILS)
    assert (transfers(turn), said(turn)) == ([("Bia", "model"), ("Clara", "fallback")], [("Clara", "ok")])


async def test_output_schema_gives_the_model_one_chance_to_mend(open_team, model):
    office = await open_team(agent("Ana", output_schema=NUMBERED))
    model.play(Ana=["um", '{"n": 1}', "dois", '{"n": "dois"}', '{"n": 2}'])
    assert said(await office.job()) == [("Ana", '{"n": 1}')]
    assert (await office.job()).error.reason == FAILURE_REASON_SCHEMA


async def test_input_schema_checks_the_message_the_previous_result_and_the_brief(open_team, model):
    task = agent("Cálculo", mode="AGENT_MODE_TASK", input_schema=NUMBERED)
    office = await open_team(
        agent("Raiz", id="root", input_schema=NUMBERED),
        workflow("sequential", "Fila", agent("Um"), agent("Dois", input_schema=NUMBERED), id="steps"),
        agent("Chefe", task, id="tasks"),
    )
    with pytest.raises(InvalidArgument, match="input_schema"):
        await office.job("solto", agent_id="root")
    assert status(await office.job('{"n": 1}', agent_id="root")) == "completed"
    assert (await office.job(agent_id="steps")).error.reason == FAILURE_REASON_SCHEMA
    model.play(Chefe=[transfer("Cálculo", brief="solto"), transfer("Cálculo", brief='{"n": 1}'), "feito"])
    assert said(await office.job(agent_id="tasks")) == [("Chefe", "feito")]
    assert model.callers == ["Raiz", "Um", "Chefe", "Chefe", "Cálculo", "Chefe"]


async def test_crm_narrows_the_tools_and_the_stages(open_team, model):
    crm = {"tools": ["CRM_TOOL_MOVE_DEAL", "CRM_TOOL_ADD_NOTE"], "move_to": ["SDR*"]}
    office = await open_team(agent("Ana", crm=crm, funnel="Comercial"))
    model.play(Ana=using("move_deal", "ok", stage="Closer"))
    await office.send()
    assert set(model.calls[0].tools) == {"move_deal", "add_note", "opt_out"}
    assert await office.stage() == "Triagem"


async def test_tools_servers_skills_and_knowledge_are_never_inherited(open_team, model):
    library = {
        "tools": [{"name": "consultar", "description": "Consulta.", "url": "http://127.0.0.1:9/"}],
        "mcp_servers": [{"name": "agenda", "url": "http://127.0.0.1:9/"}],
        "skills": [{"name": "remarcar", "description": "Como remarcar.", "body": "Passo a passo."}],
        "knowledge": [
            {"name": "manual", "documents": [{"path": "m.md", "content": "# Preços\nA consulta custa 90.".encode()}]}
        ],
    }
    granted = {
        "tools": ["consultar"],
        "mcp_servers": [{"name": "agenda"}],
        "skills": ["remarcar"],
        "knowledge": ["manual"],
    }
    office = await open_team(agent("Ana", agent("Bia"), hand_to_human=True, **granted), **library)
    model.play(Ana=[calling("search_knowledge", query="preço das consultas"), transfer("Bia")])
    turn = await office.send()
    own, child = set(model.calls[0].tools), set(model.calls[-1].tools)
    of_knowledge = "search_knowledge", "note_unanswered"
    assert own - child == {"consultar", "load_skill", *of_knowledge, "hand_to_human", "transfer_to_agent"}
    assert child == {"add_tag", "remove_tag", "update_contact", "add_note", "opt_out"}
    assert {source.document for step in turn.trail for source in step.knowledge_search.sources} == {"m.md"}
    assert {step.agent for step in turn.trail if "agenda" in step.remark.detail} == {"Ana"}


@pytest.mark.parametrize(
    ("window", "expected"), [(0, ["m3"]), (3, ["m2", "ok", "m3"]), (4, ["m1", "ok", "m2", "ok", "m3"])]
)
async def test_history_messages_bounds_the_prompt(open_team, model, window, expected):
    office = await open_team(agent("Ana", history_messages=window))
    for number in range(4):
        await office.send(f"m{number}")
    assert [text for _, text in model.calls[-1].messages] == expected
