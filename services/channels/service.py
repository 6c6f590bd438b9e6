"""The channels service: WhatsApp and Chatwoot on one side, the router on the other."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from functools import partial
from pathlib import Path

from ..runtime.auth import Authorizer
from ..runtime.database import open_database
from ..runtime.errors import StartupError
from ..runtime.retry import repeat
from ..runtime.rpc.peers import Peers
from ..runtime.rpc.server import Service
from ..runtime.settings import Settings
from . import metrics
from .adapters.http_client import HttpClient
from .connections import storage
from .connections.health import ConnectionHealth
from .connections.presence import Presence, Tasks
from .connections.registry import ConnectionRegistry
from .inbound import storage as inbox
from .inbound.dispatch import Dispatcher
from .inbound.inbox import Inbox
from .inbound.server import WebhookServer
from .outbound import leases, rate_limits, sends
from .outbound.outbox import Outbox
from .outbound.sender import DeliverySender

MIGRATIONS = Path(__file__).with_name("migrations")
_POLL_SECONDS = 0.25
_FOLLOW_SECONDS = 0.5


@asynccontextmanager
async def open_service(settings: Settings, peers: Peers) -> AsyncIterator[Service]:
    if settings.channels_port is None:
        raise StartupError("set REPASSE_CHANNELS_PORT to the port on which the channels service takes webhooks")
    async with (
        open_database(settings, "channels", MIGRATIONS) as database,
        aclosing(HttpClient(settings.allowed_tool_hosts)) as web,
    ):
        registry, presence, chores = ConnectionRegistry(peers, web), Presence(), Tasks()
        health = ConnectionHealth(database, registry)
        incoming = Inbox(settings, database, registry, Dispatcher(database, peers, health, presence), health)
        outgoing = Outbox(
            database, peers, registry, DeliverySender(database, peers, presence), health, settings.lease_seconds
        )
        http = WebhookServer(database, Authorizer(settings, peers.caller_of_key), registry, incoming, health)

        async def tidy() -> None:
            metrics.INBOX_AGE.set(await inbox.oldest_age(database))
            for table in (inbox, leases, rate_limits, sends, storage):
                await table.forget_old(database)

        async def drain(seconds: float) -> None:
            await asyncio.gather(incoming.drain(seconds), outgoing.drain(seconds))

        chores.start(repeat(incoming.poll, _POLL_SECONDS))
        chores.start(repeat(outgoing.follow_connections, _FOLLOW_SECONDS))
        chores.start(repeat(health.write, 1))
        chores.start(repeat(tidy, settings.lease_seconds))
        try:
            listening = partial(http.listening, port=settings.channels_port)
            yield Service([], partial(drain, settings.shutdown_seconds), database.is_ready, listening)
        finally:
            await chores.stop()
            await drain(0)
            await presence.stop()
