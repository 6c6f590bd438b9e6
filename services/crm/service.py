"""The CRM service: where each contact stands."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from repasse.internal.v1 import crm_pb2 as internal_pb2
from repasse.v1 import crm_pb2

from ..runtime.auth import Authorizer
from ..runtime.database import open_database
from ..runtime.events.reading import Reader
from ..runtime.events.retention import Retention
from ..runtime.retry import repeating
from ..runtime.rpc.handlers import Api
from ..runtime.rpc.peers import Peers
from ..runtime.rpc.server import Service
from ..runtime.settings import Settings
from .api.internal_rpcs import InternalRpcs
from .api.rpcs import Rpcs
from .storage import events, receipts
from .storage.funnels import Funnels
from .storage.usual_tags import UsualTags

MIGRATIONS = Path(__file__).with_name("migrations")


@asynccontextmanager
async def open_service(settings: Settings, peers: Peers) -> AsyncIterator[Service]:
    authorizer = Authorizer(settings, peers.caller_of_key)
    async with open_database(settings, "crm", MIGRATIONS) as database, aclosing(UsualTags(database)) as usual_tags:
        funnels = Funnels(database, peers.versions)
        reader = Reader(database, events.WRITER)
        old_events = Retention(database, events.WRITER, reader.numbering, peers.versions)
        public = crm_pb2.DESCRIPTOR.services_by_name["CrmService"]
        internal = internal_pb2.DESCRIPTOR.services_by_name["CrmInternalService"]
        apis = [
            Api(public, Rpcs(database, funnels), authorizer),
            Api(internal, InternalRpcs(database, funnels, usual_tags, reader), authorizer),
        ]

        async def expire_receipts() -> None:
            await receipts.expire(database)

        async with (
            repeating(expire_receipts, receipts.SWEEP_SECONDS),
            repeating(old_events.sweep, settings.lease_seconds / 3),
        ):
            yield Service(apis, reader.numbering.close, database.is_ready)
