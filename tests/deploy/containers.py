"""Runs what a manifest says of a container as a plain process. A loopback address of its own stands for its network."""

import asyncio
import json
import random
import urllib.request
from contextlib import asynccontextmanager

from tests.operations.health import health_of
from tests.support.processes import REPASSE, ServiceProcess
from tests.support.stack import ADMIN_KEY
from tests.support.waiting import eventually


def new_host():
    return "127." + ".".join(str(random.SystemRandom().randrange(1, 255)) for _ in range(3))


def fetch(url):
    with urllib.request.urlopen(url, timeout=10) as response:
        return response.read().decode()


def list_funnels(address, workspace):
    """Over the HTTP API."""
    headers = {"Authorization": f"Bearer {ADMIN_KEY}", "Content-Type": "application/json"}
    body = json.dumps({"workspace": workspace}).encode()
    return fetch(urllib.request.Request(f"http://{address}/repasse.v1.CrmService/ListFunnels", body, headers))


class Container(ServiceProcess):
    """`probe` is a gRPC address, at which `service` is checked, or a URL."""

    def __init__(self, name, folder, host, arguments, env, probe, service=""):
        super().__init__(name, folder / name)
        self.env, self.probe, self._service = env, probe, service
        self.command = [*REPASSE, *(host if argument == "0.0.0.0" else argument for argument in arguments)]

    async def is_ready(self):
        assert self.running, self.log()
        if not self.probe.startswith("http://"):
            return await health_of(self.probe, self._service) == "SERVING"
        try:
            await asyncio.to_thread(fetch, self.probe)
        except OSError:
            return False
        return True


@asynccontextmanager
async def started(containers):
    try:
        for container in containers:
            container.spawn()
        for container in containers:
            await eventually(container.is_ready, 100)
        yield
    finally:
        for container in containers:
            container.kill()
