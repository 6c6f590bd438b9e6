"""The CRM service: where each contact stands."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from repasse.internal.v1 import crm_pb2 as internal_pb2
from repasse.v1 import crm_pb2

from ..runtime.auth import Authorizer
from ..runtime.database import open_database
from ..runtime.events.reading import Reader
from ..runtime.events.retention import Retention
from ..runtime.rpc.handlers import Api
from ..runtime.rpc.peers import Peers
from ..runtime.rpc.server import Service
from ..runtime.settings import Settings
from ..runtime.tasks import Tasks
from .api.internal_rpcs import InternalRpcs
from .api.rpcs import Rpcs
from .storage import events, receipts
from .storage.funnels import Funnels
from .storage.usual_tags import UsualTags

MIGRATIONS = Path(__file__).with_name("migrations")


@asynccontextmanager
async def open_service(settings: Settings, peers: Peers) -> AsyncIterator[Service]:
    authorizer = Authorizer(settings, peers.caller_of_key)
    async with open_database(settings, "crm", MIGRATIONS) as database, Tasks() as tasks:
        funnels = Funnels(database, peers.versions)
        reader = Reader(database, events.WRITER)
        old_events = Retention(database, events.WRITER, reader.numbering, peers.versions)
        public = crm_pb2.DESCRIPTOR.services_by_name["CrmService"]
        internal = internal_pb2.DESCRIPTOR.services_by_name["CrmInternalService"]
        apis = [
            Api(public, [Rpcs(database, funnels, peers)], authorizer),
            Api(
                internal,
                [InternalRpcs(database, funnels, UsualTags(database, tasks), reader, peers.versions)],
                authorizer,
            ),
        ]

        tasks.every(receipts.SWEEP_SECONDS, partial(receipts.expire, database))
        tasks.every(settings.lease_seconds / 3, old_events.sweep)
        yield Service(apis, reader.numbering.close, database.is_ready)
