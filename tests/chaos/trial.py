"""One run: starts everything, plays the timeline, waits for the last answers, and checks."""

import asyncio
import shutil
import time
import traceback
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass, field

from repasse.v1.config_pb2 import CreateApiKeyRequest, CreateWorkspaceRequest, PublishRequest
from tests.chaos import approvals, campaign, checker, events, ledger, opt_outs
from tests.chaos.backend import Backend
from tests.chaos.faults import Faults
from tests.chaos.machine import Machine
from tests.chaos.meta import CONNECTION, Meta, Number
from tests.chaos.mutants import environment_without
from tests.chaos.opt_outs import OptOuts
from tests.chaos.plan import DATABASE, CampaignStart, Fault, leads, timeline
from tests.chaos.records import READERS, read_record
from tests.chaos.team import FILE, TOOL, WORKSPACE, Model
from tests.support.fake_model import FakeModel
from tests.support.pgbouncer import pgbouncer
from tests.support.postgres import Postgres
from tests.support.processes import Deployment, provider_variables
from tests.support.waiting import Background

BROKEN = "Parts of the run that raised an error"
_OUTBOX_STREAMS = 2
# The longest that a refused send waits for its next try.
_RETRY_SECONDS = 120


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
    campaigns: campaign.Campaigns | None = None
    desk: approvals.Desk = field(default_factory=approvals.Desk)
    machine: Machine = field(default_factory=Machine)
    records: dict = field(default_factory=dict)
    spent: object = None
    """The ledger's total."""
    violations: dict = field(default_factory=lambda: {BROKEN: []})
    sending_seconds: float = 0
    seconds: float = 0

    async def run(self):
        async with AsyncExitStack() as stack:
            postgres = stack.enter_context(Postgres())
            stack.callback(shutil.copy, postgres.folder / "log", self.folder / "postgresql.txt")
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
            number = await self._publish(stack, client)

            tasks, planned = await stack.enter_async_context(Background()), timeline(self.plan)
            messages = (message for event in planned for message in getattr(event, "messages", ()))
            self.model = Model(server, self.plan, {message.id for message in messages if message.enqueued})
            self.faults = Faults(deployment, postgres, self.model, tasks)
            self._start = lambda work: tasks.start(self._guarded(work))
            if self.plan.channels:
                self.backend = Meta(number, deployment["channels"], tasks, self.plan)
                await self._prepare_campaigns(client, tasks, planned)
                await self._start_staff(stack, deployment, client)
                self.opt_outs = await stack.enter_async_context(OptOuts(self.plan, deployment["channels"]))
                await self.opt_outs.publish(client)
                self._reminding = self._start(self.opt_outs.play(client))
            else:
                self.backend = Backend(client, tasks, self.plan)
                for _ in range(_OUTBOX_STREAMS):
                    tasks.start(self.backend.empty_outbox())
            self.follower = events.Follower(client, self.campaigns.contact_ids if self.campaigns else ())
            self._start(self.follower.follow())
            start, watching = time.monotonic(), self._start(self.machine.watch())
            await self._guarded(self._play(planned))
            watching.cancel()
            self.sending_seconds = time.monotonic() - start
            await self._check(client)
            self.seconds = time.monotonic() - start
        return self

    def logs(self):
        return "".join(log.read_text() for log in self.folder.glob("*.log"))

    @contextmanager
    def guard(self):
        """An error is a violation, and does not lose what the rest of a long run has found."""
        try:
            yield
        except Exception:
            self.violations[BROKEN].append(traceback.format_exc())

    async def _guarded(self, work):
        with self.guard():
            await work

    async def _publish(self, stack, client):
        """Gives WhatsApp's stand-in, if there is one."""
        publishing, number = PublishRequest(workspace=WORKSPACE, file=FILE), None
        if self.plan.channels:
            number = await stack.enter_async_context(Number())
            number.templates[campaign.TEMPLATE["name"], "pt_BR"] = 1
            publishing.file.connections.add(name=CONNECTION, **number.connection).whatsapp.templates.add(
                **campaign.TEMPLATE
            )
            tool = await stack.enter_async_context(approvals.Tool(self.desk))
            publishing.file.tools.add(**tool.declared(self.plan))
            for agent in publishing.file.agents[0].sub_agents:
                agent.tools.append(TOOL)
        await client.config.Publish(publishing)
        return number

    async def _prepare_campaigns(self, client, tasks, planned):
        audience = campaign.Audience(WORKSPACE, leads(self.plan), tasks, self.backend.write)
        self.backend.number.audience = audience
        self.campaigns = campaign.Campaigns(client, audience, sum(isinstance(one, CampaignStart) for one in planned))
        await self.campaigns.prepare()

    async def _start_staff(self, stack, deployment, client):
        clients = []
        for name in approvals.STAFF:
            made = await client.config.CreateApiKey(CreateApiKeyRequest(workspace=WORKSPACE, name=name))
            own = deployment.client(made.key, connect_timeout=self.plan.patience)
            clients.append(await stack.enter_async_context(own))
        self._staff = approvals.Staff(self.desk, clients, self._start)
        stack.callback(self._start(self._staff.work()).cancel)

    async def _play(self, planned):
        self.phase = "sending"
        start = time.monotonic()
        for event in planned:
            await asyncio.sleep(start + event.at - time.monotonic())
            if isinstance(event, Fault):
                await self.faults.strike(event)
                # The traffic waits with a fault that is late, so that none strikes an idle system.
                start = time.monotonic() - event.at
            elif isinstance(event, CampaignStart):
                self._start(self.campaigns.start_next())
            else:
                self.backend.play(event)
        await self.faults.end()

    async def _check(self, client):
        logs = {}
        await self._guarded(self._read(client, logs))
        self.phase = "checking"
        for kind, find in checker.checks(self.faults.cuts if self.plan.channels else None).items():
            with self.guard():
                self.violations[kind] = checker.found_by(find, logs, self.records)
            await asyncio.sleep(0)
        if self.plan.channels:
            await self._check_channels()
        # A run that lacks a safeguard is meant to fail another check, and need not wait for these.
        patience = 0 if self.without else self.plan.patience
        with self.guard():
            self.violations[events.MISMATCH] = await self.follower.mismatches(self.records, patience)
        with self.guard():
            self.spent, self.violations[ledger.MISMATCH] = await ledger.check(client, self, patience)

    async def _check_channels(self):
        faults, patience = self.faults, self.plan.patience
        with self.guard():
            await self._staff.finish(patience)
            spans = faults.spans_of("router", "executor", DATABASE)
            self.violations[approvals.VIOLATION] = list(approvals.violations(self.desk, self.records, spans))
        with self.guard():
            self.violations[campaign.VIOLATION] = await self.campaigns.violations(faults, _RETRY_SECONDS + patience)
        with self.guard():
            await asyncio.wait([self._reminding], timeout=_RETRY_SECONDS + patience)
            self.violations[opt_outs.VIOLATION] = list(self.opt_outs.late(faults.cuts, faults.freezes))
            self.violations[checker.LOST] += [] if self._reminding.done() else ["a reminder, or the answer to a PARE"]

    async def _read(self, client, logs):
        """A late answer is not a lost one, so this reads again for as long as answers keep coming."""
        self.phase = "reading the histories"
        room = asyncio.Semaphore(READERS)

        async def read(address):
            async with room:
                # The log is copied first, so that the record holds whatever the calls in it have done.
                log = self.backend.logs[address].copy()
                self.records[address] = await read_record(client, address, log, self.plan.channels)
                logs[address] = log

        unsettled, fewest, deadline = list(self.backend.logs), None, None
        while True:
            await asyncio.gather(*map(read, unsettled))
            awaited = {
                one: len([*checker.lost(logs[one], self.records[one]), *approvals.untold(self.records[one])])
                for one in unsettled
            }
            unsettled, missing = [address for address, count in awaited.items() if count], sum(awaited.values())
            if fewest is None or missing < fewest:
                fewest, deadline = missing, time.monotonic() + self.plan.patience
            if not missing or time.monotonic() > deadline:
                return
            self.phase = f"waiting for {missing:,} answers"
            await asyncio.sleep(1)
