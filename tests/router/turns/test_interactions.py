"""Features that each work alone, used together."""

import json

import pytest

from repasse.internal.v1.executor_pb2 import Outcome
from repasse.router.agents.attempt import Attempt
from repasse.router.agents.context import Budget, Context
from repasse.router.agents.inputs import TurnInputs
from repasse.router.agents.member import Member
from repasse.router.agents.trail import Trail
from repasse.v1.turn_pb2 import FAILURE_REASON_SCHEMA, TrailStep
from repasse.v1.workspace_pb2 import WorkspaceFile
from tests.router.office import (
    BROKEN,
    Hold,
    agent,
    calling,
    remarks,
    said,
    seconds,
    status,
    transfer,
    triage,
    using,
    workflow,
)
from tests.router.rules_alone import walk

OBJECT = '{"type": "object"}'
CONTINUE = "ON_ERROR_CONTINUE"


def asked_for_json(call):
    return OBJECT in call.system


def obliging(call):
    return "{}" if asked_for_json(call) else "texto"


async def test_a_name_with_a_slash_is_not_taken_for_its_siblings_child(open_team, model):
    office = await open_team(triage(agent("BPC"), agent("BPC/LOAS")))
    model.play(Triagem=transfer("BPC/LOAS"), **{"BPC/LOAS": ["ok", BROKEN]})
    await office.send()
    assert said(await office.send()) == [("BPC", "ok")]
    assert "spoke last: BPC/LOAS\n" in model.calls_of("Triagem")[1].situation


@pytest.mark.parametrize(
    ("team", "asked"),
    [
        (triage(agent("A"), output_schema=OBJECT), [True]),
        (agent("Triagem", agent("A"), output_schema=OBJECT), [True]),
        (agent("Triagem", agent("A", mode="AGENT_MODE_TASK"), output_schema=OBJECT), [False]),
        (workflow("sequential", "Fila", agent("A"), agent("B"), output_schema=OBJECT), [False, True]),
        (workflow("parallel", "Equipe", agent("A"), agent("B"), output_schema=OBJECT), [False, False]),
        (workflow("loop", "Volta", agent("A"), max_iterations=2, output_schema=OBJECT), [False, True]),
        (workflow("loop", "Volta", agent("A"), max_iterations=2, allow_exit=True, output_schema=OBJECT), [True, True]),
    ],
    ids=["routing only", "orchestrator", "task", "sequential", "parallel", "loop", "loop that may exit"],
)
async def test_an_output_schema_reaches_the_agent_that_writes_the_result(open_team, model, team, asked):
    office = await open_team(team)
    model.play(Triagem=[transfer("A"), obliging], A=obliging, B=obliging)
    assert status(await office.job()) == "completed"
    assert [asked_for_json(call) for call in model.calls if "[Triagem]" not in call.system] == asked


async def test_a_child_that_misses_its_routers_schema_mends_once_and_then_the_fallback_answers(open_team, model):
    office = await open_team(triage(agent("Geral"), agent("A"), output_schema=OBJECT))
    model.play(Triagem=transfer("A"), A="texto", Geral=obliging)
    assert (said(await office.send()), model.callers) == ([("Geral", "{}")], ["Triagem", "A", "A", "Geral"])


async def test_a_parallel_joins_json_as_it_was_written(open_team, model):
    office = await open_team(workflow("parallel", "Equipe", agent("A"), agent('"B"'), output_schema=OBJECT))
    model.play(A='[1.10, "\\ud83d"]', **{'"B"': "1e999"})
    assert said(await office.job()) == [("Equipe", '{"A": [1.10, "\\ud83d"], "\\"B\\"": "1e999"}')]


async def test_each_message_of_a_burst_meets_the_input_schema_by_itself(open_team, model):
    office = await open_team(agent("Ana", input_schema=OBJECT))
    model.play(Ana=(working := Hold()))
    await office.enqueue("{}")
    await working.reached()
    burst = [await office.enqueue(json.dumps({"n": number})) for number in range(2)]
    working.release()
    assert [status(await office.outcome(message)) for message in burst] == ["merged", "completed"]


async def test_a_farewell_does_not_replace_a_saved_output(open_team, model):
    office = await open_team(agent("Ana", hand_to_human=True, output_key="resumo"))
    model.play(Ana=["quer o BPC", calling("hand_to_human", reason="pediu", farewell="Até já.")])
    await office.send()
    await office.send()
    assert (await office.conversation()).outputs == {"resumo": "quer o BPC"}


async def test_a_branch_beside_a_long_loop_has_calls_for_its_tools(open_team, model):
    long = workflow("loop", "Volta", agent("B"), max_iterations=8)
    office = await open_team(workflow("parallel", "Equipe", agent("A"), long, max_model_calls=12))
    model.play(A=using("add_tag", "alfa", tag="Lead"))
    assert status(await office.send()) == "completed"


async def test_a_guess_that_ran_short_of_calls_is_not_the_answer(open_team, model):
    steps = workflow("sequential", "Fila", agent("Um"), agent("Dois", on_error=CONTINUE))
    office = await open_team(triage(steps, shortcuts={"speculate": True}, max_model_calls=20))
    model.play(
        Triagem=transfer("Fila"),
        Dois=lambda call: (
            "fim" if len(call.tool_results) == 4 else calling("add_tag", tag=f"T{len(call.tool_results)}")
        ),
    )
    turns = [await office.send(), await office.send()]
    assert [said(turn) for turn in turns] == [[("Dois", "fim")]] * 2
    assert len(remarks(turns[1], "guess_dropped")) == 1


@pytest.mark.parametrize("repeater", ["retry", "loop"])
async def test_a_failure_that_no_model_had_a_part_in_is_not_repeated(repeater):
    retry = {"attempts": 10, "initial_delay": seconds(0)}
    team = agent("Ana", input_schema=OBJECT)
    for _ in range(3):
        if repeater == "retry":
            team = workflow("sequential", "Fila", team, retry=retry)
        else:
            team.on_error = CONTINUE
            team = workflow("loop", "Volta", team, max_iterations=4)
    turn = await walk(team, "solto")
    assert (turn.error.reason, len(remarks(turn, "failure"))) == (FAILURE_REASON_SCHEMA, 1)


async def test_an_orchestrators_timeout_counts_its_tools_across_its_runs():
    timeouts, root = [], agent("Ana", timeout=seconds(30))

    async def executor(request, record):
        timeouts.append(request.timeout.seconds)
        record(TrailStep(duration=seconds(2), model_call={}))
        record(TrailStep(duration=seconds(9), tool_call={}))
        return Outcome(text="ok")

    context = Context(TurnInputs("w", "turn", WorkspaceFile(), root, []), executor, Trail(), Budget(5))
    attempt = Attempt(Member.of_root(root))
    await attempt.ask(context)
    await attempt.ask(context)
    assert timeouts == [30, 19]
