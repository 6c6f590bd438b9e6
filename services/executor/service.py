"""Assembles the executor."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from repasse.internal.v1.executor_pb2 import DESCRIPTOR

from ..common.gate import Gate
from ..common.handlers import Api
from ..common.peers import Peers
from ..common.server import Service
from ..common.settings import Settings
from .knowledge.library import Library
from .models.providers import Providers
from .outside.access import Outside
from .rpcs import ExecutorRpcs


@asynccontextmanager
async def open_service(settings: Settings, peers: Peers) -> AsyncIterator[Service]:
    gate = Gate(settings, peers.workspace_of_key)
    async with AsyncExitStack() as stack:
        providers = Providers(settings)
        stack.push_async_callback(providers.close)
        outside = Outside(settings, peers)
        stack.push_async_callback(outside.close)
        rpcs = ExecutorRpcs(providers, outside, Library(peers))
        yield Service([Api(DESCRIPTOR.services_by_name["ExecutorService"], rpcs, gate)])
