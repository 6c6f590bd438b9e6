"""The model-and-tool loop, on all three APIs."""

import asyncio
import json

import pytest
from prometheus_client import REGISTRY

from tests.executor.runs import CRM, calling, never
from tests.support.fake_model import KEY, Answer
from tests.support.fake_model_apis import CACHED_TOKENS, INPUT_TOKENS, OPAQUE, OUTPUT_TOKENS


async def test_a_plain_answer_is_one_event_with_its_step_and_outcome(run_on_each_api, fake):
    fake.replay(Answer(" Bom dia! \n", thinking=True))
    ran = await run_on_each_api(instruction="Seja breve.", situation="Etapa: SDR", one_off=True)
    (event,) = ran.events
    (step,) = event.steps
    assert event.outcome.text == "Bom dia!"
    assert (step.agent, step.agent_path, step.model_call.model) == ("Sofia", "Atendimento/Sofia", run_on_each_api.model)
    assert step.duration.ToNanoseconds() > 0
    call = step.model_call
    assert (call.input_tokens, call.output_tokens) == (INPUT_TOKENS, OUTPUT_TOKENS)
    assert (call.cached_input_tokens, call.error) == (CACHED_TOKENS, "")
    assert (fake.calls[0].system, fake.calls[0].tools) == ("Seja breve.\n\nEtapa: SDR", {})


async def test_the_sides_take_turns_from_the_contacts_on_with_no_blank_text(run_on_each_api, fake):
    said = [(True, "órfã"), (False, "oi"), (False, "tudo bem?"), (True, " "), (True, "Sim"), (True, "E você?")]
    history = [{"assistant": side, "text": text} for side, text in [*said, (False, "bem")]]
    await run_on_each_api(history=history, input="quero o BPC", instruction=" \n")
    assert fake.calls[0].messages == [
        ("user", "oi\n\ntudo bem?"),
        ("assistant", "Sim\n\nE você?"),
        ("user", "bem\n\nquero o BPC"),
    ]


async def test_opaque_blocks_go_back_within_the_loop_and_nowhere_else(run_on_each_api, fake):
    tag = [("add_tag", {"tag": "bpc"})]
    fake.replay(Answer("Anotando.", tag, thinking=True), Answer("\n\n", tag, thinking=True), "Pronto")
    ran = await run_on_each_api(**CRM)
    await run_on_each_api(**CRM)
    assert ran.outcome.text == "Pronto"
    assert [OPAQUE in json.dumps(call.body) for call in fake.calls] == [False, True, True, False]
    assert OPAQUE not in str(ran.events)


async def test_the_model_is_told_that_text_beside_a_call_was_not_delivered(run_on_each_api, fake):
    fake.replay(Answer("Um momento.", [("add_tag", {"tag": "bpc"})]), "Pronto")
    assert (await run_on_each_api(**CRM)).outcome.text == "Pronto"
    assert "not delivered" in fake.calls[1].tool_results[0]


async def test_after_a_tool_an_empty_response_is_asked_again_without_repeating_the_tool(run_on_each_api, fake):
    fake.replay(calling("add_note", text="ligou"), "", " \n", "Anotado")
    ran = await run_on_each_api(**CRM)
    assert ran.outcome.text == "Anotado"
    assert [change.add_note for change in ran.outcome.changes] == ["ligou"]
    assert [bool(call.error) for call in ran.steps("model_call")] == [False, True, True, False]
    assert fake.calls[-1].tool_results == ["Done."]
    assert "Write your answer now" in fake.calls[-1].messages[-1][1]


async def test_steps_are_sent_while_the_loop_goes_on(run, fake):
    fake.answer = lambda call: never(call) if call.tool_results else calling("add_tag", tag="bpc")
    stream = run.stream(**CRM)
    event = await anext(stream)
    await stream.aclose()
    assert [step.WhichOneof("kind") for step in event.steps] == ["model_call", "tool_call"]


@pytest.mark.parametrize(
    "trouble", [*(Answer(status=code) for code in (408, 409, 429, 500, 529)), Answer(hang_up=True)]
)
async def test_a_passing_fault_is_retried_and_each_request_is_a_step(run_on_each_api, fake, trouble):
    fake.replay(trouble, "Oi")
    ran = await run_on_each_api(seconds=2)
    assert ran.outcome.text == "Oi"
    assert [(bool(call.error), call.passing) for call in ran.steps("model_call")] == [(True, True), (False, False)]


@pytest.mark.parametrize("answer", ["", Answer(raw="<html>")])
async def test_an_empty_or_malformed_answer_gets_four_tries_and_is_no_outage(run_on_each_api, fake, answer):
    fake.replay(answer)
    ran = await run_on_each_api()
    assert (ran.failure, len(fake.calls), len(ran.steps("model_call"))) == ("MODEL", 4, 4)
    assert not ran.outcome.failure.passing
    assert ran.outcome.failure.agent_path == "Atendimento/Sofia"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Answer(status=400), "400"),
        (Answer(status=429, raw='{"error": {"code": "insufficient_quota"}}'), "insufficient_quota"),
        (Answer(status=429, headers={"retry-after": "3600"}), "429"),
        (Answer("Metade da", [("add_tag", {"tag": "x"})], stop="length"), "max_tokens"),
        (Answer(stop="refusal"), "refused"),
        (Answer("a" * 100_001), "100000 characters"),
        (Answer(calls=[("add_tag", {"tag": "x"})] * 33), "32 tool calls"),
    ],
)
async def test_what_a_retry_cannot_mend_fails_at_once_and_runs_no_tool(run_on_each_api, fake, answer, cause):
    fake.replay(answer)
    ran = await run_on_each_api(**CRM)
    assert (ran.failure, len(fake.calls), ran.steps("tool_call")) == ("MODEL", 1, [])
    assert cause in ran.outcome.failure.message


@pytest.mark.parametrize(
    "raw",
    [
        "",
        "<html>Bad gateway</html>",
        "{}",
        "null",
        "[" * 100_000,
        '{"choices": [], "output": null, "content": 7}',
        '{"choices": [{"message": {"content": 7}}], "output": [7], "content": [{"type": "text", "text": 7}]}',
        '{"choices": [{"message": {"tool_calls": [{}]}}], "output": [{"type": "function_call"}], "content": "x"}',
    ],
    ids=range(8),
)
async def test_a_malformed_answer_is_a_handled_failure(run_on_each_api, fake, raw):
    fake.replay(Answer(raw=raw))
    ran = await run_on_each_api(allowance=1)
    assert "malformed" in ran.steps("model_call")[0].error
    assert "malformed" in ran.outcome.failure.message


async def test_a_faulty_report_of_usage_does_not_lose_the_answer(run, fake):
    usage = {"prompt_tokens": 10**30, "completion_tokens": "many", "prompt_tokens_details": []}
    fake.replay(Answer(raw=json.dumps({"choices": [{"message": {"content": "Oi"}}], "usage": usage})))
    assert (await run()).outcome.text == "Oi"


async def test_a_compatible_server_may_send_no_call_id_and_arguments_as_an_object(run, fake):
    message = {"tool_calls": [{"function": {"name": "add_tag", "arguments": {"tag": "bpc"}}}]}
    fake.replay(Answer(raw=json.dumps({"choices": [{"message": message}]})), "Oi")
    assert (await run(**CRM)).outcome.changes[0].add_tag == "bpc"


@pytest.mark.parametrize(
    "arguments", ['{"tag": ', "[1]", '{"tag": NaN}', '{"tag": 1e999}', '{"tag":' * 99 + "1" + "}" * 99]
)
async def test_broken_arguments_are_a_tool_error_that_the_model_can_mend(run_on_each_api, fake, arguments):
    fake.replay(Answer(calls=[("add_tag", arguments)]), "Oi")
    ran = await run_on_each_api(**CRM)
    assert (ran.outcome.text, list(ran.outcome.changes)) == ("Oi", [])
    assert "must be a JSON object" in fake.calls[1].tool_results[0]


async def test_nul_and_lone_surrogates_are_stripped(run_on_each_api, fake):
    fake.replay(Answer(calls=[("add_tag", {"tag": "b\0p\ud800c"}), ("x\0\udc00", {})]), "O\0i\udfff 😀")
    ran = await run_on_each_api(**CRM)
    assert (ran.outcome.text, ran.outcome.changes[0].add_tag) == ("Oi 😀", "bpc")
    assert [call.tool for call in ran.steps("tool_call")] == ["x", "add_tag"]


@pytest.mark.parametrize("status", [200, 400, 401, 403])
async def test_an_error_never_shows_the_providers_key(run_on_each_api, fake, status):
    fake.replay(Answer(status=status, raw=json.dumps({"error": {"message": f"Incorrect key: {KEY}"}})))
    ran = await run_on_each_api(allowance=1)
    assert ran.kind == "failure"
    assert KEY not in str(ran.events)


@pytest.mark.parametrize("answer", [Answer(status=500), calling("add_tag", tag="bpc")])
async def test_the_allowance_bounds_retries_and_tool_rounds_and_a_failure_keeps_no_change(run, fake, answer):
    fake.replay(answer)
    ran = await run(allowance=2, **CRM)
    assert (ran.failure, len(fake.calls), list(ran.outcome.changes)) == ("BUDGET", 2, [])


async def test_the_timeout_cuts_the_model_call_which_is_still_a_step(run_on_each_api, fake):
    fake.answer = never
    ran = await run_on_each_api(seconds=1)
    assert ran.failure == "TIMEOUT"
    assert ["timeout" in call.error for call in ran.steps("model_call")] == [True]


async def test_cancelling_the_rpc_cancels_the_model_call(run_on_each_api, fake):
    arrived = asyncio.Event()
    fake.answer = lambda call: arrived.set() or never(call)
    running = asyncio.create_task(run_on_each_api())
    await arrived.wait()
    running.cancel()
    async with asyncio.timeout(10):
        assert await fake.calls[0].cancelled.wait()


async def test_calls_do_not_queue_behind_a_connection_limit(run, fake):
    everyone = asyncio.Barrier(150)

    async def together(call):
        await everyone.wait()
        return "Oi"

    fake.answer = together
    assert {ran.outcome.text for ran in await asyncio.gather(*(run() for _ in range(150)))} == {"Oi"}


async def test_a_paused_response_is_sent_back(run, fake):
    fake.replay(Answer("Buscando", stop="pause_turn", thinking=True), "Achei")
    assert (await run(model="claude/claude-sonnet-5-6")).outcome.text == "Achei"
    assert fake.calls[1].messages[-1] == ("assistant", "Buscando")


async def test_model_and_tool_calls_are_counted(run, fake):
    samples = [
        ("repasse_model_calls_total", {"provider": "chat", "outcome": "ok"}),
        ("repasse_model_calls_total", {"provider": "chat", "outcome": "error"}),
        ("repasse_model_seconds_count", {"provider": "chat"}),
        ("repasse_model_tokens_total", {"provider": "chat", "kind": "output"}),
        ("repasse_tool_calls_total", {"kind": "crm", "outcome": "ok"}),
        ("repasse_tool_calls_total", {"kind": "unknown", "outcome": "error"}),
    ]
    before = [REGISTRY.get_sample_value(*sample) or 0 for sample in samples]
    fake.replay(Answer(status=500), Answer(calls=[("add_tag", {"tag": "a"}), ("made_up", {})]), "Oi")
    await run(**CRM)
    grown = [REGISTRY.get_sample_value(*sample) - was for sample, was in zip(samples, before, strict=True)]
    assert grown == [2, 1, 3, 2 * OUTPUT_TOKENS, 1, 1]
