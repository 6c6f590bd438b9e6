"""Short chaos runs: the product passes, and the checker catches a router that lacks a safeguard."""

import re
from dataclasses import replace

import pytest

from tests.chaos import checker
from tests.chaos.plan import Plan
from tests.chaos.report import figures
from tests.chaos.trial import Trial
from tests.support.postgres import find_postgres

pytestmark = pytest.mark.timeout(400)
SHORT = Plan(messages=400, conversations=20, seconds=12, faults=12, database_restarts=2, lease=2, outage=2)


@pytest.fixture
def run(need, tmp_path):
    need(find_postgres(), "PostgreSQL")
    return lambda plan, without=None: Trial(plan, tmp_path, without).run()


def logs_of(trial):
    return "".join(log.read_text() for log in trial.folder.glob("*.log"))


async def test_killing_and_freezing_every_service_loses_doubles_and_reorders_nothing(run):
    trial = await run(SHORT)

    assert {kind: found for kind, found in trial.violations.items() if found} == {}
    counts = figures(trial)
    assert [counts[name] for name in ("Messages", "Services killed", "Services frozen")] == [400, 6, 6]
    assert all(
        counts[name]
        for name in ("Model calls made to fail", "Model calls during the outage", "Deliveries", "Notes", "Deal moves")
    )
    assert not re.search(r"ERROR +repasse\.router", logs_of(trial))


async def test_without_fencing_a_router_that_wakes_does_harm_and_is_caught(run):
    plan = replace(
        SHORT, messages=240, conversations=40, seconds=9, faults=3, database_restarts=0, outage=0, patience=3
    )
    trial = await run(replace(plan, victims=("router-0", "router-1"), actions=("freeze",)), without="fencing")

    assert trial.violations[checker.LOST] or trial.violations[checker.CRM]
    # So little patience could pass for a loss by itself. This shows that one turn really was written twice.
    assert "UniqueViolationError" in logs_of(trial)


async def test_without_deduplication_the_duplicates_are_caught(run):
    plan = replace(SHORT, messages=80, conversations=4, seconds=2, faults=0, database_restarts=0, outage=0)
    trial = await run(plan, without="deduplication")

    repeated = {sent.message.id for log in trial.backend.logs.values() for sent in log.sent if sent.message.repeats}
    caught = set(re.findall(r"(message-\d+) was stored", " ".join(trial.violations[checker.TWICE])))
    assert caught
    assert caught <= repeated
