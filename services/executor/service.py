"""Assembles the executor."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from repasse.internal.v1.executor_pb2 import DESCRIPTOR

from ..runtime.auth import Authorizer
from ..runtime.rpc.handlers import Api
from ..runtime.rpc.peers import Peers
from ..runtime.rpc.server import Service
from ..runtime.settings import Settings
from .knowledge.embedding import Embedding
from .knowledge.search import KnowledgeSearcher
from .models.meter import Meter
from .models.providers import Providers
from .rpcs import ExecutorRpcs
from .tools.integrations.access import Integrations


@asynccontextmanager
async def open_service(settings: Settings, peers: Peers) -> AsyncIterator[Service]:
    authorizer = Authorizer(settings, peers.caller_of_key)
    async with AsyncExitStack() as stack:
        meter = Meter(peers)
        await stack.enter_async_context(meter.tally.kept())
        providers = Providers(settings)
        stack.push_async_callback(providers.close)
        integrations = Integrations(settings, peers)
        stack.push_async_callback(integrations.close)
        rpcs = ExecutorRpcs(providers, meter, integrations, KnowledgeSearcher(peers, providers))
        embedding = Embedding(peers, providers, meter)
        stack.push_async_callback(embedding.close)

        async def drain() -> None:
            await embedding.close()
            # A router in this process answers no more once the services have drained.
            await meter.tally.flush_last()

        yield Service([Api(DESCRIPTOR.services_by_name["ExecutorService"], [rpcs], authorizer)], drain)
