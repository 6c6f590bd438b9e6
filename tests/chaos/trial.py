"""One run: starts everything, plays the timeline, waits for the last answers, and checks."""

import asyncio
import copy
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass

from repasse.v1.config_pb2 import CreateWorkspaceRequest, PublishRequest
from tests.chaos import checker, events, ledger, opt_outs
from tests.chaos.backend import Backend
from tests.chaos.faults import Faults
from tests.chaos.meta import CONNECTION, Meta, Number
from tests.chaos.mutants import environment_without
from tests.chaos.opt_outs import OptOuts
from tests.chaos.plan import Fault, timeline
from tests.chaos.records import read_records
from tests.chaos.team import FILE, WORKSPACE, Model
from tests.support.fake_model import FakeModel
from tests.support.pgbouncer import pgbouncer
from tests.support.postgres import Postgres
from tests.support.processes import Deployment, provider_variables
from tests.support.waiting import Background

_OUTBOX_STREAMS = 2


@dataclass
class Trial:
    """Its fields are filled in as it goes, so that a display can follow it."""

    plan: object
    folder: object
    without: str | None = None
    phase: str = "starting the services"
    backend: Backend | None = None
    faults: Faults | None = None
    model: Model | None = None
    follower: events.Follower | None = None
    opt_outs: OptOuts | None = None
    records: dict | None = None
    spent: object = None
    """The ledger's total."""
    violations: dict | None = None
    seconds: float = 0

    async def run(self):
        async with AsyncExitStack() as stack:
            postgres = stack.enter_context(Postgres())
            server = await stack.enter_async_context(FakeModel())
            env = provider_variables(chat=server.providers["chat"]) | {"REPASSE_LEASE_SECONDS": str(self.plan.lease)}
            env |= environment_without(self.without, self.folder) if self.without else {}
            url = postgres.new_database()
            url = stack.enter_context(pgbouncer(url)) if self.plan.pgbouncer else url
            env["REPASSE_ALLOWED_TOOL_HOSTS"] = "127.0.0.1"
            env |= ledger.PRICES
            replicas = self.plan.replicas
            deployment = Deployment(self.folder, url, replicas=replicas, env=env, services=list(replicas))
            await stack.enter_async_context(deployment)
            client = await stack.enter_async_context(deployment.client(connect_timeout=self.plan.patience))
            await client.config.CreateWorkspace(CreateWorkspaceRequest(workspace=WORKSPACE))
            publishing = PublishRequest(workspace=WORKSPACE, file=FILE)
            if self.plan.channels:
                number = await stack.enter_async_context(Number())
                publishing.file.connections.add(name=CONNECTION, **number.connection)
            await client.config.Publish(publishing)

            tasks = await stack.enter_async_context(Background())
            messages = (message for event in timeline(self.plan) for message in getattr(event, "messages", ()))
            self.model = Model(server, self.plan, {message.id for message in messages if message.enqueued})
            self.faults = Faults(deployment, postgres, self.model, tasks)
            if self.plan.channels:
                self.backend = Meta(number, deployment["channels"], tasks, self.plan)
                self.opt_outs = await stack.enter_async_context(OptOuts(self.plan, deployment["channels"]))
                await self.opt_outs.publish(client)
                reminding = tasks.start(self.opt_outs.play(client))
            else:
                self.backend = Backend(client, tasks, self.plan)
                for _ in range(_OUTBOX_STREAMS):
                    tasks.start(self.backend.empty_outbox())
            self.follower = events.Follower(client)
            tasks.start(self.follower.follow())
            start = time.monotonic()
            await self._play()
            await self._check(client)
            if self.plan.channels:
                # A refused send waits up to two minutes for its next try.
                await asyncio.wait([reminding], timeout=120 + self.plan.patience)
                self.violations[opt_outs.VIOLATION] = list(self.opt_outs.late(self.faults.cuts))
                self.violations[checker.LOST] += [] if reminding.done() else ["a reminder, or the answer to a PARE"]
            self.seconds = time.monotonic() - start
            # A run that lacks a safeguard is meant to fail another check, and need not wait for this one.
            patience = 0 if self.without else self.plan.patience
            self.violations[events.MISMATCH] = await self.follower.mismatches(self.records, patience)
            self.spent, self.violations[ledger.MISMATCH] = await ledger.check(client, self, patience)
        return self

    def logs(self):
        return "".join(log.read_text() for log in self.folder.glob("*.log"))

    async def _play(self):
        self.phase = "sending"
        start = time.monotonic()
        for event in timeline(self.plan):
            await asyncio.sleep(start + event.at - time.monotonic())
            if isinstance(event, Fault):
                await self.faults.strike(event)
                # The traffic waits with a fault that is late, so that none strikes an idle system.
                start = time.monotonic() - event.at
            else:
                self.backend.play(event)
        await self.faults.end()

    async def _check(self, client):
        """A late answer is not a lost one, so this reads again for as long as answers keep coming."""
        self.phase = "checking"
        logs, self.records = {}, {}
        unsettled, fewest, deadline = list(self.backend.logs), None, None
        while True:
            # The log is copied first, so that the record holds whatever the calls in it have done.
            copies = {address: copy.deepcopy(self.backend.logs[address]) for address in unsettled}
            logs |= copies
            self.records |= await read_records(client, copies, self.plan.channels)
            self.violations = checker.check(logs, self.records, self.faults.cuts if self.plan.channels else None)
            unsettled = [address for address in unsettled if any(checker.lost(logs[address], self.records[address]))]
            missing = len(self.violations[checker.LOST])
            if fewest is None or missing < fewest:
                fewest, deadline = missing, time.monotonic() + self.plan.patience
            if not missing or time.monotonic() > deadline:
                return
            self.phase = f"waiting for {missing:,} answers"
            await asyncio.sleep(1)
