"""Services as real processes on loopback.

async with Deployment(folder, database_url, replicas={"router": 2}) as deployment, deployment.client() as client:
    deployment["router"][0].kill()
    await deployment["router"][0].start()
"""

import asyncio
import os
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from repasse.client import Client, Unavailable
from repasse.runtime.rpc.connections import Connection
from repasse.runtime.settings import Settings
from tests.support.environment import environment_in
from tests.support.ports import free_port
from tests.support.stack import ADMIN_KEY, KEYS, SERVICES
from tests.support.waiting import eventually

REPASSE = (sys.executable, "-m", "repasse.cli")
KEY_VARIABLES = {f"REPASSE_{name.upper()}": value for name, value in KEYS.items()}


def provider_variables(**providers):
    """The variables that define providers, given as `FakeModel.providers` has them."""
    return {
        f"REPASSE_PROVIDERS__{name}__{key}".upper(): value
        for name, provider in providers.items()
        for key, value in provider.items()
    }


class ServiceProcess:
    """One `repasse serve`. It keeps its ports and its log across restarts. With no `service` it serves all four.

    `env` goes on top of a clean environment and may be changed between starts, as may `command`.
    """

    forker = None
    """With one, as under pytest, the process is a fork of it and not a new interpreter."""

    def __init__(self, service, folder, env=None, *, replica=0):
        self.service = service
        self.folder = Path(folder)
        self.name = f"{service or 'all'}-{replica}"
        self.port, self.metrics_port = free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.log_file = self.folder / f"{self.name}.log"
        self.env = {"REPASSE_METRICS_PORT": str(self.metrics_port), **(env or {})}
        if service == "channels":
            self.env.setdefault("REPASSE_CHANNELS_PORT", str(free_port()))
        self.command = [*REPASSE, "serve", *filter(None, [service]), "--port", str(self.port)]
        self._process = None

    async def __aenter__(self):
        try:
            await self.start()
        except BaseException:
            self.kill()
            raise
        return self

    async def __aexit__(self, *error):
        self.kill()

    @property
    def pid(self):
        return self._process.pid

    @property
    def running(self):
        return self._process is not None and self._process.poll() is None

    def log(self):
        return self.log_file.read_text()

    def metrics(self):
        """A scrape, as text."""
        with urllib.request.urlopen(f"http://127.0.0.1:{self.metrics_port}/metrics", timeout=10) as response:
            return response.read().decode()

    def spawn(self):
        """Starts it, and does not wait."""
        assert not self.running, f"{self.name} is already running"
        self.folder.mkdir(parents=True, exist_ok=True)
        env = environment_in(self.folder) | self.env
        program, args = self.command[: len(REPASSE)], self.command[len(REPASSE) :]
        with self.log_file.open("ab") as log:
            # A fork has done its imports, so a PYTHONPATH of its own would change nothing.
            if self.forker and tuple(program) == REPASSE and "PYTHONPATH" not in self.env:
                streams = {"stdin": os.devnull, "stdout": self.log_file, "stderr": self.log_file}
                self._process = self.forker.fork(args, folder=self.folder, env=env, **streams)
            else:
                self._process = subprocess.Popen(
                    self.command, cwd=self.folder, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
                )

    async def start(self):
        self.spawn()
        await self.wait_until_healthy()

    async def wait_until_healthy(self, seconds=90):
        """Asks in plaintext, so with TLS set REPASSE_HEALTH_PORT."""
        port = self.env.get("REPASSE_HEALTH_PORT", self.port)
        connection = Connection(f"127.0.0.1:{port}", "", Settings(), timeout=2)

        async def is_healthy():
            assert self.running, f"{self.name} ended:\n{self.log()[-4000:]}"
            try:
                health = await HealthStub(connection.channel).Check(HealthCheckRequest())
            except Unavailable:
                return False
            return health.status == HealthCheckResponse.SERVING

        try:
            await eventually(is_healthy, seconds)
        finally:
            await connection.close()

    def signal(self, number):
        self._process.send_signal(number)

    async def wait(self, seconds=60):
        """Its exit status."""
        return await asyncio.to_thread(self._process.wait, seconds)

    async def stop(self):
        """Sends SIGTERM, and gives the exit status."""
        self.signal(signal.SIGTERM)
        return await self.wait()

    def kill(self):
        """Ends it at once, even if it is frozen."""
        if self._process:
            self._process.kill()
            self._process.wait()


class Deployment:
    """Each service in processes of its own, which know each other's addresses. With no URL they use SQLite.

    With `together`, one process serves them all.
    Change a process's `env` or `command` before entering the block to make it differ from the rest.
    """

    def __init__(self, folder, database_url=None, *, replicas=None, env=None, services=SERVICES, together=False):
        self._replicas = {
            service: [ServiceProcess(service, folder, replica=n) for n in range((replicas or {}).get(service, 1))]
            for service in services
        }
        if together:
            self._replicas = dict.fromkeys(services, (ServiceProcess(None, folder),))
        self.processes = list(dict.fromkeys(process for group in self._replicas.values() for process in group))
        self._called = [service for service in services if service not in ("channels", "http")]
        addresses = {f"REPASSE_{service.upper()}_ADDRESS": self.address_of(service) for service in self._called}
        self.client_env = {**addresses, "REPASSE_API_KEY": ADMIN_KEY}
        """What a command needs to reach it as the operator."""
        for process in self.processes:
            process.env |= {**KEY_VARIABLES, **({} if together else addresses)}
            process.env |= {"REPASSE_DATABASE_URL": database_url or "", **(env or {})}

    async def __aenter__(self):
        try:
            for process in self.processes:
                process.spawn()
            for process in self.processes:
                await process.wait_until_healthy()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *error):
        for process in self.processes:
            process.kill()

    async def migrate(self):
        """Runs today's `repasse migrate`, as the chart's Job does."""
        command = ServiceProcess(None, self.processes[0].folder, self.processes[0].env, replica="migrate")
        command.command = [*REPASSE, "migrate"]
        command.spawn()
        assert await command.wait(180) == 0, command.log()

    def __getitem__(self, service):
        """The service's replicas."""
        return self._replicas[service]

    def address_of(self, service):
        """An address that spreads calls over the service's replicas."""
        return "ipv4:" + ",".join(process.address for process in self[service])

    def client(self, key=ADMIN_KEY, **options):
        settings = Settings(**{f"{service}_address": self.address_of(service) for service in self._called})
        return Client(key=key, settings=settings, **options)
