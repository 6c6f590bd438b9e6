"""Puts the config service together."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from repasse.internal.v1 import config_pb2 as internal_pb
from repasse.v1 import config_pb2 as pb

from ..runtime.auth import Authorizer, key_cache
from ..runtime.database import open_database
from ..runtime.jobs import Runner
from ..runtime.rpc.handlers import Api
from ..runtime.rpc.peers import Peers
from ..runtime.rpc.server import Service
from ..runtime.settings import Settings
from ..runtime.tasks import Tasks
from .api.checking import Checker
from .api.deletion import Deletions
from .api.departures import Departures
from .api.internal_rpcs import InternalRpcs
from .api.publishing import Publisher
from .api.rpcs import ConfigRpcs
from .api.stranding import Stranding
from .storage.api_keys import caller_of_key
from .storage.secrets import Vault
from .storage.sweep import SWEEP_SECONDS, sweep
from .storage.tables import JOBS

MIGRATIONS = Path(__file__).with_name("migrations")


@asynccontextmanager
async def open_service(settings: Settings, peers: Peers) -> AsyncIterator[Service]:
    secret_key = settings.secret("secret_key")
    async with open_database(settings, "config", MIGRATIONS) as database, AsyncExitStack() as stack, Tasks() as tasks:
        authorizer = Authorizer(settings, key_cache(partial(caller_of_key, database)).get)
        vault = Vault(database, secret_key)
        checker, stranding = Checker(database, vault, settings), Stranding(database, peers)
        publisher = Publisher(database, checker, stranding)

        runner = Runner(database, JOBS, settings.lease_seconds, slots=4, each=4)
        stack.push_async_callback(runner.stop)
        departures = Departures(database, peers, runner)
        tasks.every(settings.lease_seconds / 3, runner.poll)
        tasks.every(SWEEP_SECONDS, partial(sweep, database))
        yield Service(
            [
                Api(
                    pb.DESCRIPTOR.services_by_name["ConfigService"],
                    [
                        ConfigRpcs(database, vault, settings, stranding, checker, publisher, departures),
                        Deletions(database, peers, runner),
                    ],
                    authorizer,
                ),
                Api(
                    internal_pb.DESCRIPTOR.services_by_name["ConfigInternalService"],
                    [InternalRpcs(database, vault, publisher)],
                    authorizer,
                ),
            ],
            is_ready=database.is_ready,
        )
