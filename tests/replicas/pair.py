"""Two routers and an executor as processes on PostgreSQL. Config and the CRM run in the test's own process."""

import asyncio
import signal
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from types import SimpleNamespace

from repasse.client import Client
from repasse.v1.router_pb2 import ListConversationsRequest
from tests.replicas.proxy import Proxy
from tests.router.office import Model, Offices
from tests.support.processes import Deployment, provider_variables
from tests.support.stack import ADMIN_KEY, running


class Pair:
    def __init__(self, deployment, stack, proxy, model, clients):
        self.routers, (self.executor,) = deployment["router"], deployment["executor"]
        self.crm_proxy, self.model = proxy, model
        self._deployment, self._stack, self._clients = deployment, stack, clients

    async def open_office(self, *roots):
        """The same new workspace, through each of the two routers."""
        office = await Offices(self._stack)(*roots)
        return [office.on(SimpleNamespace(router=client.router, crm=self._stack.crm)) for client in self._clients]

    async def is_idle(self):
        """Whether both routers have let go of every turn, so that neither has anything left to write."""
        scrapes = [await asyncio.to_thread(router.metrics) for router in self.routers]
        return all("repasse_turns_in_flight 0.0" in scrape for scrape in scrapes)

    async def revive(self):
        await asyncio.gather(*(process.start() for process in self._deployment.processes if not process.running))
        for client in self._clients:
            # A stream fails at once while its client is still reconnecting. A read waits.
            await client.router.ListConversations(ListConversationsRequest(workspace="any"))


@asynccontextmanager
async def running_pair(folder, database_url, lease_seconds):
    async with AsyncExitStack() as exits:
        enter = exits.enter_async_context
        model = await enter(Model())
        providers = {"chat": model.providers["chat"]}
        stack = await enter(running(("config", "crm"), database_url=database_url, providers=providers))
        proxy = await enter(Proxy(stack.address))
        env = provider_variables(**providers) | {
            "REPASSE_CONFIG_ADDRESS": stack.address,
            "REPASSE_CRM_ADDRESS": proxy.address,
            "REPASSE_LEASE_SECONDS": str(lease_seconds),
        }
        services, replicas = ("router", "executor"), {"router": 2}
        deployment = await enter(Deployment(folder, database_url, services=services, replicas=replicas, env=env))
        clients = [
            await enter(Client(router.address, ADMIN_KEY, connect_timeout=60)) for router in deployment["router"]
        ]
        yield Pair(deployment, stack, proxy, model, clients)


def freeze(process):
    process.signal(signal.SIGSTOP)


def thaw(process):
    process.signal(signal.SIGCONT)


@contextmanager
def frozen(process):
    """Any replica may take a turn, so a test that must know which one did freezes the other."""
    freeze(process)
    try:
        yield
    finally:
        thaw(process)
