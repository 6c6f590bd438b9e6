"""The channels service: WhatsApp and Chatwoot on one side, the router on the other."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from ..runtime.auth import Authorizer
from ..runtime.database import open_database
from ..runtime.errors import StartupError
from ..runtime.outside.client import GuardedClient
from ..runtime.rpc.peers import Peers
from ..runtime.rpc.server import Service
from ..runtime.settings import Settings
from ..runtime.tasks import Tasks
from .adapters.http_client import HttpClient
from .connections.health import ConnectionHealth
from .connections.presence import Presence
from .connections.registry import ConnectionRegistry
from .inbound.dispatch import Dispatcher
from .inbound.inbox import Inbox
from .inbound.server import WebhookServer
from .outbound.consumer import DeliveryConsumer
from .outbound.sender import DeliverySender
from .ownership import Purger

MIGRATIONS = Path(__file__).with_name("migrations")


@asynccontextmanager
async def open_service(settings: Settings, peers: Peers) -> AsyncIterator[Service]:
    if settings.channels_port is None:
        raise StartupError("set REPASSE_CHANNELS_PORT to the port on which the channels service takes webhooks")
    async with (
        open_database(settings, "channels", MIGRATIONS) as database,
        GuardedClient(settings.allowed_tool_hosts) as client,
        Presence() as presence,
        Tasks() as tasks,
    ):
        registry = ConnectionRegistry(peers, HttpClient(client))
        health = ConnectionHealth(database, registry, tasks, settings.lease_seconds)
        inbox = Inbox(settings, database, registry, Dispatcher(database, peers, health, presence), health, tasks)
        sender = DeliverySender(database, peers, presence)
        outbox = DeliveryConsumer(database, peers, registry, sender, health, settings.lease_seconds, tasks)
        Purger(database, peers.versions, registry, tasks)
        server = WebhookServer(Authorizer(settings, peers.caller_of_key), registry, inbox, health)

        async def drain(seconds: float) -> None:
            await asyncio.gather(inbox.stop(seconds), outbox.drain(seconds))

        try:
            listening = partial(server.listening, port=settings.channels_port)
            yield Service([], partial(drain, settings.shutdown_seconds), database.is_ready, listening)
        finally:
            await drain(0)
