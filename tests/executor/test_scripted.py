"""The `scripted` provider."""

from datetime import timedelta

import pytest

from tests.executor.runs import CRM


@pytest.fixture
def play(run):
    return lambda *rules, **fields: run(model="scripted/s", script={"name": "s", "rules": rules}, **fields)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"agent": "AURORA"}, "agent"),
        ({"input": "E a PENSAO?"}, "contains"),
        ({"stage": "SDR - 1º Follow Up"}, "stage"),
        ({"stage": "Closer"}, "any"),
    ],
)
async def test_the_first_rule_that_matches_is_followed(play, fields, said):
    ran = await play(
        {"agent": "Aurora", "say": "agent"},
        {"contains": ["bpc", "pensão"], "say": "contains"},
        {"stages": ["SDR*"], "say": "stage"},
        {"say": "any"},
        **fields,
    )
    assert (ran.outcome.text, [call.model for call in ran.steps("model_call")]) == (said, ["scripted/s"])


async def test_calls_come_before_the_transfer(play):
    rule = {"calls": [{"tool": "add_tag", "arguments": '{"tag": "bpc"}'}], "transfer_to": "Família"}
    outcome = (await play(rule, targets=[{"name": "Família"}], **CRM)).outcome
    assert (outcome.changes[0].add_tag, outcome.transfer.to) == ("bpc", "Família")


async def test_with_no_rule_the_call_fails_and_says_why(play):
    ran = await play({"agent": "Aurora", "say": "Oi"}, stage="SDR")
    assert ran.outcome.failure.message == "no rule of the script 's' matches 'Sofia' in the stage 'SDR'"


async def test_a_rule_whose_transfer_is_refused_fails_with_the_tools_error(play):
    ran = await play({"transfer_to": "Ninguém"}, targets=[{"name": "Família"}])
    assert (ran.failure, "must be one of: Família" in ran.outcome.failure.message) == ("MODEL", True)


async def test_a_delay_counts_against_the_timeout(play):
    assert (await play({"say": "Oi", "delay": timedelta(minutes=1)}, seconds=0.05)).failure == "TIMEOUT"
