"""Where a request asks the provider to cache it, in each API's form."""

import json

import pytest

from repasse.runtime.settings import Settings
from repasse.team.profiles import profile_of
from tests.executor.runs import CRM, Executor, calling
from tests.support.prompt_cache import blocks_of
from tests.support.stack import running

PROMPT = {
    "instruction": "Venda.",
    "history": [{"text": "um"}, {"assistant": True, "text": "1"}, {"text": "dois"}, {"assistant": True, "text": "2"}],
    "input": "três",
    "handed": "Resuma.",
    "situation": "Etapa: SDR",
    "is_quick": True,
}


def marked(call):
    return [block.text for block in blocks_of(call.body) if block.marked]


@pytest.mark.parametrize(
    ("model", "cached_messages", "expected"),
    [
        ("claude/claude-haiku-5-5", 5, ["Venda.", "três"]),
        ("claude/claude-haiku-5-5", 4, ["Venda.", "dois"]),
        ("claude/claude-haiku-5-5", 0, ["Venda."]),
        ("chat/gpt-5.6-terra", 5, ["Venda.", "um", "dois", "três"]),
        ("responses/gpt-5.6-terra", 4, ["Venda.", "um", "dois"]),
        ("responses/gpt-5.6-terra", 0, ["Venda."]),
        ("chat/gpt-5.4", 5, []),
        ("responses/gpt-5.4", 5, []),
        ("chat/claude-haiku-5-5", 5, []),
    ],
)
async def test_breakpoints_end_the_instruction_and_the_lasting_messages(run, fake, model, cached_messages, expected):
    fake.replay(calling("add_tag", tag="bpc"), "Oi")
    await run(model=model, cached_messages=cached_messages, **PROMPT, **CRM)
    assert [marked(call) for call in fake.calls] == [expected] * 2
    said = "\n\n".join(block.text for block in blocks_of(fake.calls[0].body)[1:])
    assert said.split("\n\n") == ["Venda.", "um", "1", "dois", "2", "três", "Resuma.", "Etapa: SDR"]


def test_claude_has_breakpoints_at_openrouter_and_other_models_there_do_not():
    settings = Settings(providers={"gateway": {"api": "chat", "base_url": "https://openrouter.ai/api/v1"}})
    names = "anthropic/claude-haiku-5.5", "qwen/qwen3"
    assert [profile_of(f"gateway/{name}", settings).cache_breakpoints for name in names] == [True, False]


async def test_through_a_gateway_they_are_in_anthropics_form(fake):
    profiles = {"gateway": {"models": "*", "cache_breakpoints": True}}
    async with running(["executor"], providers=fake.providers, profiles=profiles) as stack:
        await Executor(stack, "chat/anthropic/claude-haiku-5.5")(cached_messages=5, **PROMPT)
        await Executor(stack, "responses/anthropic/claude-haiku-5.5")(cached_messages=5, **PROMPT)
    call, over_responses = fake.calls
    assert marked(over_responses) == []
    assert marked(call) == ["Venda.", "três"]
    assert json.dumps(call.body).count('"cache_control": {"type": "ephemeral"}') == 2
