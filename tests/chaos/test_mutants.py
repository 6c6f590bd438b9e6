"""The checker catches a router that lacks a safeguard."""

import re
from dataclasses import replace

import pytest

from tests.chaos import checker
from tests.chaos.plan import SHORT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]


async def test_without_fencing_a_router_that_wakes_does_harm_and_is_caught(run):
    plan = replace(
        SHORT, messages=240, conversations=40, seconds=9, faults=3, database_restarts=0, outage=0, patience=3
    )
    trial = await run(replace(plan, victims=("router-0", "router-1"), actions=("freeze",)), without="fencing")

    assert trial.violations[checker.LOST] or trial.violations[checker.CRM]
    # So little patience could pass for a loss by itself. This shows that one turn really was written twice.
    assert "UniqueViolationError" in trial.logs()


async def test_without_deduplication_the_duplicates_are_caught(run):
    plan = replace(SHORT, messages=80, conversations=4, seconds=2, faults=0, database_restarts=0, outage=0)
    trial = await run(plan, without="deduplication")

    repeated = {sent.message.id for log in trial.backend.logs.values() for sent in log.sent if sent.message.repeats}
    caught = set(re.findall(r"(message-\d+) was stored", " ".join(trial.violations[checker.TWICE])))
    assert caught
    assert caught <= repeated
