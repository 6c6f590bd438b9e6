"""A prompt that the model refuses as too long is shortened and sent again."""

import json

import pytest

from repasse.v1.turn_pb2 import REMARK_KIND_PROMPT_SHORTENED
from tests.executor.runs import calling
from tests.support.fake_model import Answer

REFUSALS = {
    "openai": (400, "Your input exceeds the context window of this model."),
    "openai-rate": (429, "Request too large for gpt-4.1 on tokens per min (TPM): Limit 30000, Requested 31000."),
    "anthropic": (400, "prompt is too long: 213462 tokens > 200000 maximum"),
    "anthropic-bytes": (413, "Request exceeds the maximum size"),
    "ollama": (400, "prompt too long; exceeded max context length by 100 tokens"),
    "vllm": (400, "The decoder prompt (length 4600) is longer than the maximum model length of 4096."),
    "llama.cpp": (400, "request (4600 tokens) exceeds the available context size (4096 tokens), try increasing it"),
    "llama.cpp-500": (500, "Context size has been exceeded."),
    "llama.cpp-input": (400, "input (4600 tokens) is larger than the max context size (4096 tokens). skipping"),
    "sglang": (400, "The input (4600 tokens) is longer than the model's context length (4096 tokens)."),
    "dashscope": (400, "Range of input length should be [1, 4096]"),
    "xai": (400, "This model's maximum prompt length is 4096 but the request contains 4600 tokens."),
    "groq": (400, "Please reduce the length of the messages or completion."),
    "openrouter": (200, "This endpoint's maximum context length is 4096 tokens. However, you requested about 4600"),
    "deepseek": (400, "This model's maximum context length is 131072 tokens. However, you requested 140000 tokens"),
}

LEFT = "<earlier_summary>Earlier messages of this conversation were left out.</earlier_summary>"


def refuse_over(fake, chars, server="groq", then=lambda call: "Oi"):
    status, message = REFUSALS[server]
    refusal = Answer(status=status, raw=json.dumps({"error": {"message": message}}))
    fake.answer = lambda call: refusal if len(str([call.messages, call.tool_results])) > chars else then(call)


def history(*texts):
    return [{"assistant": index % 2 == 1, "text": text} for index, text in enumerate(texts)]


@pytest.mark.parametrize("server", REFUSALS)
async def test_the_oldest_history_goes_first(run, fake, server):
    refuse_over(fake, 16_000, server)
    ran = await run(history=history(*(text for n in "12345" for text in (n * 3_700, "Certo"))), input="E agora?")
    said = fake.calls[-1].messages
    assert (ran.outcome.text, len(fake.calls)) == ("Oi", 2)
    assert [text for role, text in said if role == "user"] == [LEFT, "4" * 3_700, "5" * 3_700, "E agora?"]
    assert [remark.kind for remark in ran.steps("remark")] == [REMARK_KIND_PROMPT_SHORTENED]


async def test_one_huge_earlier_message_does_not_push_out_the_others(run, fake):
    refuse_over(fake, 16_000)
    await run(history=history("Sou a Ana", "Olá, Ana", "x" * 500_000, "Certo"))
    assert (len(fake.calls), fake.calls[-1].messages[0]) == (2, ("user", "Sou a Ana"))


async def test_a_huge_input_keeps_its_two_ends(run, fake):
    refuse_over(fake, 16_000)
    ran = await run(history=history("Sou a Ana", "Olá, Ana"), input=f"Leia: {'x' * 400_000} E então?")
    first, _, (_, last) = fake.calls[-1].messages
    assert (ran.outcome.text, first[1], last[:5], last[-8:]) == ("Oi", "Sou a Ana", "Leia:", "E então?")


async def test_a_huge_tool_result_is_cut_and_the_tool_does_not_run_again(run_on_each_api, fake):
    read = Answer(calls=calling("load_skill", name="manual").calls, thinking=True)
    refuse_over(fake, 16_000, then=lambda call: "Oi" if call.tool_results else read)
    ran = await run_on_each_api(skills=[{"name": "manual", "description": "Tudo.", "body": "x" * 19_000}])
    assert (ran.outcome.text, ran.tool_call.failed, "left out" in fake.calls[-1].tool_results[0]) == ("Oi", False, True)


async def test_a_prompt_that_cannot_be_shortened_fails_for_good(run, fake):
    refuse_over(fake, 0, "llama.cpp-500")
    ran = await run()
    assert (ran.failure, ran.outcome.failure.passing, len(fake.calls)) == ("MODEL", False, 1)
