"""A short chaos run from WhatsApp's webhook to its send endpoint."""

from dataclasses import replace

import pytest

from tests.chaos.plan import SHORT
from tests.chaos.report import figures

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]


async def test_killing_and_freezing_the_channels_service_loses_nothing_and_repeats_only_a_send_that_was_cut(run):
    plan = replace(SHORT, channels=True, messages=150, seconds=10, faults=6, database_restarts=1, outage=0)
    trial = await run(replace(plan, victims=("channels-0", "channels-1", "router-0"), special_runs=0.15))

    assert {kind: found for kind, found in trial.violations.items() if found} == {}
    counts = figures(trial)
    assert [counts[name] for name in ("Messages", "Services killed", "Services frozen")] == [150, 3, 3]
    assert counts["Webhooks retried"]
    assert counts["Opt-outs with a reminder in the outbox"] == counts["Other contacts reminded"] == 5
    assert counts["Replies sent"] == counts["Turns completed"] + counts["Replies held"]
    happened = (
        *("Replies mended", "Replies held", "Approvals given", "Approvals refused", "Approvals expired"),
        *("Deciders who came second", "Campaign contacts who opted out"),
    )
    assert [name for name in happened if not counts[name]] == []
    assert (counts["Campaign contacts"], counts["Campaign contacts reached"]) == (15, 14)
