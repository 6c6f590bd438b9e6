"""`output_schema`: always in the prompt and always checked, with one chance to mend."""

import json

import pytest

from tests.executor.runs import CRM, calling

RISK = {"type": "object", "properties": {"risco": {"type": "integer", "maximum": 5}}, "required": ["risco"]}
SCHEMA = json.dumps(RISK)


def format_in(call):
    body = call.body
    wanted = body.get("response_format", {}).get("json_schema")
    return wanted or (body.get("text") or body.get("output_config") or {}).get("format")


@pytest.mark.parametrize("text", ['{"risco": 2}', '```json\n{"risco": 2}\n```'])
async def test_a_matching_answer_is_the_result(run_on_each_api, fake, text):
    fake.replay(text)
    assert (await run_on_each_api(output_schema=SCHEMA)).outcome.text == '{"risco": 2}'
    assert SCHEMA in fake.calls[0].system


@pytest.mark.parametrize(("wrong", "fault"), [("Risco baixo.", "not JSON"), ('{"risco": 9}', "$.risco")])
async def test_the_model_gets_one_chance_to_mend(run_on_each_api, fake, wrong, fault):
    fake.replay(wrong, '{"risco": 2}')
    assert (await run_on_each_api(output_schema=SCHEMA)).outcome.text == '{"risco": 2}'
    answer, correction = fake.calls[1].messages[-2:]
    assert (answer, fault in correction[1]) == (("assistant", wrong), True)


async def test_a_second_mismatch_fails_the_run_and_keeps_no_change(run_on_each_api, fake):
    fake.replay(calling("add_tag", tag="x"), "{}")
    ran = await run_on_each_api(output_schema=SCHEMA, **CRM)
    assert (ran.failure, len(fake.calls), list(ran.outcome.changes)) == ("SCHEMA", 3, [])


async def test_the_result_of_exit_loop_is_checked_and_shares_the_one_chance(run, fake):
    fake.replay(calling("exit_loop", result="pronto"), calling("exit_loop", result={"risco": 1}))
    assert (await run(output_schema=SCHEMA, exit_loop=True)).outcome.loop_exit == '{"risco": 1}'
    fake.replay("pronto", calling("exit_loop", result="pronto"), '{"risco": 1}')
    assert (await run(output_schema=SCHEMA, exit_loop=True)).failure == "SCHEMA"


@pytest.mark.parametrize(
    ("model", "sent"),
    [
        ("chat/gpt-6-luna", True),
        ("responses/gpt-6-luna", True),
        ("claude/claude-haiku-5-5", True),
        ("chat/qwen3", False),
    ],
)
async def test_the_schema_goes_to_a_provider_that_takes_one(run, fake, model, sent):
    fake.replay('{"risco": 2}')
    await run(model=model, output_schema=SCHEMA)
    wanted = format_in(fake.calls[0])
    assert (wanted and list(wanted["schema"]["properties"])) == (["risco"] if sent else None)


@pytest.mark.parametrize(
    ("schema", "text"),
    [
        ({"type": "array", "items": {"type": "string", "maxLength": 3}}, '["a"]'),
        ({"type": "object"}, '{"a": 1}'),
        ({"enum": ["sim", "não"]}, '"sim"'),
        ({"type": "object", "properties": {"a": {"type": ["string", "null"]}}}, '{"a": null}'),
        ({"type": "object", "properties": {"a": {"type": ["object", "null"], "properties": {"b": RISK}}}}, "{}"),
        ({"type": "object", "properties": {"a": True}}, '{"a": 1}'),
        ({"type": "object", "properties": {"a": {"type": "array", "items": True}}}, '{"a": [1]}'),
        ({"type": "object", "properties": {"a": {"$ref": "#"}}}, '{"a": {}}'),
        ({"type": "object", "properties": {"a": {"oneOf": [{"type": "string"}]}}}, "{}"),
        ({"type": "object", "properties": {"a": {"type": "array"}}}, "{}"),
        ({}, "7"),
    ],
)
async def test_any_schema_works_on_any_provider(run_on_each_api, fake, schema, text):
    fake.replay(text)
    assert (await run_on_each_api(output_schema=json.dumps(schema))).outcome.text == text
