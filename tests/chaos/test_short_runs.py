"""A short chaos run, which the product passes."""

import re

import pytest

from repasse.v1.usage_pb2 import UsageTotal
from tests.chaos import ledger
from tests.chaos.events import mismatches
from tests.chaos.plan import SHORT
from tests.chaos.report import figures

pytestmark = pytest.mark.timeout(400)


async def test_killing_and_freezing_every_service_loses_doubles_and_reorders_nothing(run):
    trial = await run(SHORT)

    assert {kind: found for kind, found in trial.violations.items() if found} == {}
    counts = figures(trial)
    assert [counts[name] for name in ("Messages", "Services killed", "Services frozen")] == [400, 6, 6]
    assert all(
        counts[name]
        for name in ("Model calls made to fail", "Model calls during the outage", "Deliveries", "Notes", "Deal moves")
    )
    assert not re.search(r"ERROR +repasse\.router", trial.logs())

    doubled = UsageTotal(**{field.name: 2 * value for field, value in trial.spent.ListFields()})
    assert any(ledger.mismatches(doubled, trial.model, [], SHORT.conversations))
    assert any(ledger.mismatches(UsageTotal(), trial.model, [], SHORT.conversations))

    events = trial.follower.events
    turn = next(event for event in events if event.type == "turn.ended")
    others = [event for event in events if event is not turn]
    for spoiled in (others, [*events, turn], [turn, *others]):
        assert any(mismatches(spoiled, trial.records))
