"""Sequential, parallel and loop agents, on the API that is strictest about a prompt's shape."""

import asyncio
import json

import pytest

from repasse.v1.turn_pb2 import FAILURE_REASON_MODEL, FAILURE_REASON_TIMEOUT
from tests.router.office import (
    BROKEN,
    Hold,
    agent,
    calling,
    prompt,
    remarks,
    said,
    seconds,
    status,
    transfer,
    workflow,
)
from tests.router.rules_alone import FAILS, walk
from tests.support.waiting import eventually


def tasks_of_repasse():
    """Those that run a coroutine from anywhere in the package, but for the calls of background work."""
    frames = {task: getattr(task.get_coro(), "cr_frame", None) for task in asyncio.all_tasks()}
    return {
        task
        for task, frame in frames.items()
        if frame and frame.f_globals.get("__name__", "").startswith("repasse.")
        if frame.f_locals.get("method", "/Run").endswith("/Run")
    }


async def test_each_step_reads_the_earlier_ones_and_the_last_is_the_result(open_team, model):
    steps = agent("Um", output_key="clausulas"), agent("Dois", instruction="Veja {{clausulas}}."), agent("Três")
    office = await open_team(workflow("sequential", "Análise", *steps))
    model.play(Um="primeiro", Dois="segundo", Três="terceiro")
    turn = await office.job("contrato")
    assert (said(turn), turn.outputs) == ([("Três", "terceiro")], {"clausulas": "primeiro"})
    assert "Veja primeiro." in model.calls[1].system
    assert all(text in prompt(model.calls[2]) for text in ("contrato", "primeiro", "segundo"))


async def test_a_job_has_no_history_crm_outputs_or_splitting(open_team, model):
    office = await open_team(agent("Ana", instruction="Antes: {{nota}}.", output_key="nota", funnel="Comercial"))
    model.play(Ana="palavra " * 1000)
    await office.job("primeiro")
    turn = await office.job("segundo")
    assert (len(turn.replies), remarks(turn, "empty_key")) == (1, ["nota"])
    assert (model.calls[1].messages, model.calls[1].tools) == ([("user", "segundo")], {})
    assert not (await office.ListContacts()).contacts
    assert not (await office.ListConversations()).conversations


@pytest.mark.parametrize("first", ["A", "B"])
async def test_parallel_branches_overlap_blindly_and_keep_their_order_whichever_ends_first(open_team, model, first):
    office = await open_team(workflow("parallel", "Equipe", agent("A", output_key="a"), agent("B", output_key="b")))
    holds = {"A": Hold("alfa"), "B": Hold("beta")}
    model.play(**holds)
    stream = office.StreamMessage(text="tema")
    reading = asyncio.ensure_future(anext(stream))
    calls = [await hold.reached() for hold in holds.values()]
    holds[first].release()
    assert (await reading).step.agent == first
    for hold in holds.values():
        hold.release()
    turn = [event async for event in stream][-1].turn
    assert (turn.outputs, turn.replies[0].text) == ({"a": "alfa", "b": "beta"}, "A:\nalfa\n\nB:\nbeta")
    assert [prompt(call) for call in calls] == ["tema", "tema"]


@pytest.mark.parametrize(
    ("ending", "reason"),
    [("failure", FAILURE_REASON_MODEL), ("branch", FAILURE_REASON_TIMEOUT), ("whole", FAILURE_REASON_TIMEOUT)],
)
async def test_a_failing_branch_cancels_its_siblings_and_leaves_no_task(open_team, model, ending, reason):
    limit = {"timeout": seconds(1)}
    nested = workflow("parallel", "Dentro", agent("B"), agent("C"))
    team = workflow(
        "parallel",
        "Equipe",
        agent("A", **limit if ending == "branch" else {}),
        nested,
        **limit if ending == "whole" else {},
    )
    office = await open_team(team)
    # Whatever a first turn starts for good is not left over from the second.
    await office.job()
    model.play(A=(failing := Hold(BROKEN)), B=(others := Hold()), C=others)
    earlier = tasks_of_repasse()
    running = asyncio.ensure_future(office.job())
    siblings = [await others.reached(), await others.reached()]
    assert len(tasks_of_repasse() - earlier) >= 3, "the branches' tasks must be in sight for their end to be seen"
    if ending == "failure":
        failing.release()
    turn = await running
    assert (status(turn), turn.error.reason, said(turn)) == ("failed", reason, [])
    await asyncio.gather(*(call.cancelled.wait() for call in siblings))

    async def no_branch_is_left():
        return tasks_of_repasse() <= earlier

    await eventually(no_branch_is_left, 5)


@pytest.mark.parametrize("kind", ["sequential", "parallel"])
async def test_on_error_continue_skips_the_child(kind):
    turn = await walk(workflow(kind, "Equipe", agent("A"), agent("B", on_error="ON_ERROR_CONTINUE")), A="alfa", B=FAILS)
    assert (status(turn), len(remarks(turn, "skipped"))) == ("completed", 1)
    assert turn.replies[0].text.endswith("alfa")


async def test_a_loop_runs_max_iterations_and_hands_each_round_the_last(open_team, model):
    office = await open_team(workflow("loop", "Revisão", agent("Redator"), max_iterations=3))
    model.play(Redator=["v1", "v2", "v3", "v4"])
    assert said(await office.job()) == [("Redator", "v3")]
    assert "v2" in prompt(model.calls[2])
    assert "v1" not in prompt(model.calls[2])
    assert "exit_loop" not in model.calls[0].tools


async def test_exit_loop_ends_the_nearest_loop_only(open_team, model):
    steps = workflow("sequential", "Volta", agent("Revisor"), agent("Nunca"))
    inner = workflow("loop", "Dentro", steps, max_iterations=5, allow_exit=True)
    office = await open_team(workflow("loop", "Fora", inner, max_iterations=2))
    model.play(Revisor=calling("exit_loop", result="pronto"))
    turn = await office.job()
    assert (said(turn), model.callers) == ([("Revisor", "pronto")], ["Revisor", "Revisor"])
    assert len(remarks(turn, "loop_exit")) == 2


async def test_a_workflow_nests_under_an_llm_agent_and_inherits_its_model(open_team, model):
    office = await open_team(agent("Ana", workflow("sequential", "Análise", agent("Um"), agent("Dois"))))
    model.play(Ana=transfer("Análise"))
    assert (await office.send()).replies[0].agent_path == "Ana/Análise/Dois"
    assert {call.model for call in model.calls} == {"claude-haiku-5-5"}
    assert "add_tag" in model.calls[2].tools


async def test_a_parallel_with_a_schema_joins_its_results_as_json():
    schema = json.dumps({"type": "object", "required": ["A", "B"]})
    turn = await walk(
        workflow("parallel", "Equipe", agent("A"), agent("B"), output_schema=schema), A='{"n": 1}', B="texto"
    )
    assert json.loads(turn.replies[0].text) == {"A": {"n": 1}, "B": "texto"}
