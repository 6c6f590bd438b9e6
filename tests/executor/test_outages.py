"""Passing faults, fallback models, and what one run learns for the next."""

import itertools
import json
import uuid

import pytest
from prometheus_client import REGISTRY

from repasse.executor.agent import model_fallback
from repasse.executor.models import health
from repasse.v1.turn_pb2 import REMARK_KIND_MODEL_DOWN
from tests.executor.runs import CRM, MODELS, calling, http_tool, never
from tests.support.fake_model import Answer
from tests.support.fake_model_apis import OPAQUE

DOWN = Answer(status=503)


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The waits that runs chose. They take a hundredth of their time."""
    chosen, real = [], model_fallback.backoff

    def backoff(first, longest):
        for wait in real(first, longest):
            chosen.append(wait)
            yield wait / 100

    monkeypatch.setattr(model_fallback, "backoff", backoff)
    return chosen


@pytest.fixture
def pair():
    """A model and its fallback, of which no other test has taught the executor anything."""
    suffix = uuid.uuid4().hex[:8]
    return {"model": f"chat/first-{suffix}", "fallback_models": [{"model": f"claude/second-{suffix}"}]}


def by_model(fake, first, second="Oi"):
    def answer(call):
        given = first if call.model.startswith("first") else second
        return given(call) if callable(given) else given

    fake.answer = answer


def asked(ran):
    return [call.model.partition("/")[2].partition("-")[0] for call in ran.steps("model_call")]


def gauge(pair):
    return REGISTRY.get_sample_value("repasse_model_down", {"model": pair["model"]})


async def test_an_outage_is_outlasted_at_our_own_pace(run, fake, waits):
    fake.replay(*[DOWN] * 8, "Oi")
    assert (await run()).outcome.text == "Oi"
    assert (len(waits), min(waits) >= 0.125, 10 < sum(waits) < 30) == (8, True, True)


@pytest.mark.parametrize(
    ("answer", "limits", "reason"),
    [
        (Answer(status=529), {"allowance": 3}, "BUDGET"),
        (Answer(status=429, headers={"retry-after": "3600"}), {}, "MODEL"),
        (never, {"seconds": 1}, "TIMEOUT"),
    ],
)
async def test_a_run_that_an_outage_ends_says_so(run, fake, answer, limits, reason):
    fake.answer = answer if callable(answer) else lambda call: answer
    ran = await run(**limits)
    assert (ran.failure, ran.outcome.failure.passing) == (reason, True)
    assert {call.passing for call in ran.steps("model_call")} == {True}


async def test_a_timeout_that_a_tool_spent_is_no_outage(run, fake, site):
    site.answer = never
    fake.replay(DOWN, calling("consulta"))
    ran = await run(seconds=2, **http_tool(site.url))
    assert (ran.failure, ran.outcome.failure.passing) == ("TIMEOUT", False)


@pytest.mark.parametrize(
    ("body", "passing"),
    [
        ({"choices": [{"message": {"content": "O valor é R$ 1"}, "finish_reason": "error"}]}, True),
        ({"choices": [{"message": {"content": "R$ 1"}, "finish_reason": "insufficient_system_resource"}]}, True),
        ({"choices": [{"message": {"content": "R$ 1"}, "error": {"code": 502, "message": "Lost"}}]}, True),
        ({"error": {"code": 429, "message": "Rate limited upstream"}}, True),
        ({"error": "The runner has stopped"}, True),
        ({"error": {"code": 400, "message": "Bad parameter"}}, False),
    ],
)
async def test_an_error_under_status_200_is_an_error(run, fake, body, passing):
    fake.replay(Answer(raw=json.dumps(body)), "Custa R$ 190.")
    ran = await run()
    assert (ran.steps("model_call")[0].passing, ran.outcome.text) == (passing, "Custa R$ 190." if passing else "")


@pytest.mark.parametrize(("code", "passing"), [("server_error", True), ("invalid_prompt", False)])
async def test_a_failed_responses_object_gives_its_own_error(run, fake, code, passing):
    fake.replay(Answer(raw=json.dumps({"status": "failed", "output": [], "error": {"code": code, "message": "Why"}})))
    (call,) = (await run(model="responses/gpt-6-luna", allowance=1)).steps("model_call")
    assert ("Why" in call.error, call.passing) == (True, passing)


@pytest.mark.parametrize(("first", "second"), list(itertools.product(MODELS, repeat=2)))
async def test_the_next_model_goes_on_from_the_finished_tools(run, fake, first, second):
    calls = [("add_note", {"text": "ligou"}), ("add_tag", '{"tag": '), ("no such.tool", {})]
    fake.replay(Answer("Anotando.", calls, thinking=True), DOWN, DOWN, "Pronto")
    ran = await run(model=f"{first}-{uuid.uuid4().hex}", fallback_models=[{"model": second}], **CRM)
    assert (ran.outcome.text, [change.add_note for change in ran.outcome.changes]) == ("Pronto", ["ligou"])
    assert ran.steps("model_call")[-1].model == second
    assert [remark.kind for remark in ran.steps("remark")] == [REMARK_KIND_MODEL_DOWN]
    assert (fake.calls[-1].tool_results, OPAQUE in str(fake.calls[-1].body)) == (fake.calls[1].tool_results, False)


@pytest.mark.parametrize(
    ("trouble", "order"),
    [
        (never, "first second"),
        (Answer(status=429, headers={"retry-after": "60"}), "first second"),
        (Answer(status=429, raw='{"error": {"code": "insufficient_quota"}}'), "first second"),
        ("", "first first second"),
        (Answer(status=400), "first second"),
        (Answer(stop="refusal"), "first second"),
    ],
)
async def test_when_the_next_model_takes_over(run, fake, pair, trouble, order):
    by_model(fake, trouble)
    ran = await run(seconds=1, **pair)
    assert (asked(ran), ran.outcome.text) == (order.split(), "Oi")


async def test_a_model_that_is_down_is_skipped_until_a_probe_finds_it_back(run, fake, pair, monkeypatch):
    by_model(fake, DOWN)
    assert asked(await run(**pair)) == ["first", "first", "second"]
    skipping = await run(**pair)
    assert (asked(skipping), "skipped" in skipping.steps("remark")[0].detail, gauge(pair)) == (["second"], True, 1)
    monkeypatch.setattr(health, "PROBE_SECONDS", 0)
    assert asked(await run(model=pair["model"], allowance=1)) == ["first"]
    assert asked(await run(**pair)) == ["first", "second"]
    by_model(fake, "Voltei")
    assert ((await run(**pair)).outcome.text, gauge(pair)) == ("Voltei", 0)


async def test_a_run_goes_back_to_a_model_that_recovers_before_its_fallback(run, fake, pair, monkeypatch):
    monkeypatch.setattr(health, "PROBE_SECONDS", 0)
    fake.replay(DOWN, DOWN, DOWN, DOWN, "Voltei")
    assert asked(await run(**pair)) == ["first", "first", "second", "second", "first"]


async def test_it_takes_two_workspaces_to_mark_a_model_down_for_a_third(run, fake, pair):
    by_model(fake, DOWN)
    firsts = [asked(await run(workspace=name, **pair))[0] for name in ("a", "a~sandbox", "b", "c")]
    assert firsts == ["first", "second", "first", "second"]


async def test_short_timeouts_mark_no_model_down_for_the_others(run, fake, pair):
    by_model(fake, never)
    firsts = [asked(await run(workspace=name, seconds=1, **pair))[0] for name in ("a", "a", "b", "c")]
    assert (firsts, gauge(pair)) == (["first", "second", "first", "first"], 0)


async def test_a_turn_that_may_wait_gives_up_once_all_its_models_are_down(run, fake, pair):
    fake.replay(DOWN)
    learning, knowing = await run(may_wait=True, **pair), await run(may_wait=True, **pair)
    assert (asked(learning), asked(knowing)) == (["first", "first", "second", "second"], ["second"])
    assert (knowing.failure, knowing.outcome.failure.passing) == ("MODEL", True)


async def test_a_turn_that_may_wait_holds_on_to_a_tool_that_it_would_have_to_call_again(run, fake, pair, site):
    fake.replay(calling("consulta"), DOWN, DOWN, DOWN, "Agendado")
    ran = await run(model=pair["model"], may_wait=True, **http_tool(site.url))
    assert (ran.outcome.text, ran.tool_call.failed) == ("Agendado", False)


async def test_a_fallback_that_is_barred_or_not_set_up_does_not_end_the_wait_for_the_model(run, fake, pair):
    fake.replay(DOWN, DOWN, Answer(status=401), DOWN, "Voltei")
    pair["fallback_models"].append({"model": "openai/gpt-6-luna"})
    ran = await run(**pair)
    assert (ran.outcome.text, "OPENAI_API_KEY" in ran.steps("remark")[0].detail) == ("Voltei", True)


async def test_a_script_that_stands_in_repeats_no_tool(run, fake, pair):
    fake.replay(calling("add_note", text="ligou"), DOWN)
    script = {
        "name": "s",
        "rules": [{"calls": [{"tool": "add_note", "arguments": '{"text": "x"}'}], "say": "Já volto."}],
    }
    ran = await run(model=pair["model"], fallback_models=[{"model": "scripted/s", "script": script}], **CRM)
    assert (ran.outcome.text, len(ran.outcome.changes)) == ("Já volto.", 1)
