"""A backup that is made under traffic restores to an installation that passes the chaos run's checks."""

import asyncio
import copy
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

import pytest

from repasse.v1.config_pb2 import CreateWorkspaceRequest, PublishRequest
from repasse.v1.router_pb2 import DELIVERY_STATE_SENT
from tests.chaos import checker, events
from tests.chaos.backend import Backend, Sent
from tests.chaos.plan import Burst, Plan, timeline
from tests.chaos.records import read_records
from tests.chaos.team import FILE, WORKSPACE, Model
from tests.support.commands import Shell
from tests.support.fake_model import FakeModel
from tests.support.processes import Deployment, provider_variables
from tests.support.waiting import Background, eventually

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]

PLAN = Plan(messages=5_000, conversations=20, faults=0, database_restarts=0, outage=0, lease=2)
_IN_FLIGHT = 8


@asynccontextmanager
async def serving(folder, url, server):
    """One process, and a backend that empties its outbox."""
    env = provider_variables(chat=server.providers["chat"]) | {"REPASSE_LEASE_SECONDS": str(PLAN.lease)}
    async with (
        Deployment(folder, url, env=env, together=True) as deployment,
        deployment.client() as client,
        Background() as tasks,
    ):
        yield client, Backend(client, tasks, PLAN), tasks


@pytest.mark.parametrize("databases", ["sqlite sqlite", "postgresql postgresql", "sqlite postgresql"])
async def test_nothing_is_lost_doubled_or_out_of_order(databases, postgres, forker, tmp_path):
    source, target = (postgres.new_database() if name == "postgresql" else "" for name in databases.split())
    bursts, archive = timeline(PLAN), tmp_path / "backup.zip"
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
    async with FakeModel() as server:
        Model(server, PLAN, {message.id for burst in bursts for message in burst.messages if message.enqueued})
        async with serving(tmp_path / "old", source, server) as (client, old, tasks):
            await client.config.CreateWorkspace(CreateWorkspaceRequest(workspace=WORKSPACE))
            await client.config.Publish(PublishRequest(workspace=WORKSPACE, file=FILE))
            tasks.start(old.empty_outbox())
            tasks.start(play(old, bursts))
            await eventually(lambda: asyncio.sleep(0, old.accepted > 40), 120)
            before = copy.deepcopy(old.logs)
            await Shell(forker, tmp_path / "old", {"REPASSE_DATABASE_URL": source})("backup", archive)

        restoring = Shell(forker, tmp_path / "new", {"REPASSE_DATABASE_URL": target})
        assert "being answered" in (await restoring("restore", archive, "--resend")).err
        async with serving(tmp_path / "new", target, server) as (client, new, tasks):
            # The backend has lost what it learnt after the backup began, and repeats each call that had no result.
            held = await read_records(client, old.logs)
            for address, log in old.logs.items():
                carry_over(new, address, log, before[address], held[address])
            tasks.start(new.empty_outbox())
            tasks.start((follower := events.Follower(client)).follow())

            async def settled():
                logs = copy.deepcopy(new.logs)
                records = await read_records(client, logs)
                violations = checker.check(logs, records)
                settled.found = {kind: found for kind, found in violations.items() if found}
                return not violations[checker.LOST] and records

            with suppress(TimeoutError):
                records = await eventually(settled, 90)
            assert settled.found == {}
            assert await follower.mismatches(records, 30) == []


async def play(backend, bursts):
    """As fast as the machine answers, so that a busy one is not buried and a quick one never idle."""
    sent = 0
    for burst in bursts:
        while sent - backend.accepted >= _IN_FLIGHT:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        backend.play(burst)
        sent += len(burst.messages)


def carry_over(backend, address, log, before, held):
    """What was accepted before the backup began is not sent again, so the archive must have it."""
    done = [sent for sent in before.sent if len(sent.results) > len(sent.message.repeats)]
    stored = {message.request_id for message in held.messages}
    assert [sent.message.id for sent in before.sent if sent.results and sent.message.id not in stored] == []
    own, ids = backend.logs[address], {sent.message.id for sent in done}
    own.sent += done
    acknowledged = {one.id for one in held.messages if one.delivery_state == DELIVERY_STATE_SENT}
    own.deliveries += [one for one in log.deliveries if one.id in acknowledged]
    again = [
        replace(sent, message=replace(sent.message, gap=0, repeats=()))
        for sent in log.sent
        if sent.message.id not in ids
    ]
    for sent in again:
        if sent.message.id in stored:
            backend.repeat(Sent(sent.message, sent.sent_at))
    if never_stored := tuple(sent.message for sent in again if sent.message.id not in stored):
        backend.play(Burst(0, never_stored))
