"""Services running in the test's own process, which tests call through real gRPC. They call each other in process."""

import asyncio
import importlib
import uuid
from contextlib import asynccontextmanager

from repasse.runtime.rpc.connections import Connection
from repasse.runtime.rpc.peers import Peers
from repasse.runtime.rpc.server import serving
from repasse.runtime.settings import Settings
from repasse.v1.config_pb2 import CreateWorkspaceRequest, PublishRequest
from repasse.v1.config_pb2_grpc import ConfigServiceStub
from repasse.v1.crm_pb2_grpc import CrmServiceStub
from repasse.v1.router_pb2_grpc import RouterServiceStub
from tests.support import migrated

SERVICES = ("config", "crm", "executor", "router")
ADMIN_KEY = "admin-key-for-tests"
KEYS = {"admin_key": ADMIN_KEY, "service_token": "service-token-for-tests", "secret_key": "secret-key-for-tests"}


class Stack:
    """`config`, `crm` and `router` are stubs with the operator's key. `peers` has the service-only ones."""

    def __init__(self, address, settings, in_process, transport="gRPC"):
        self.address, self._in_process = address, in_process
        self.settings = settings.model_copy(update={"address": settings.address or address})
        self._to = address if transport == "gRPC" else in_process
        self.peers = Peers(self.settings) if transport == "gRPC" else Peers(Settings(**KEYS), in_process)
        self._connections = []
        self.config = self.stub(ConfigServiceStub)
        self.crm = self.stub(CrmServiceStub)
        self.router = self.stub(RouterServiceStub)

    def over(self, transport):
        """The same services, for a test to call over "gRPC" or "in process"."""
        return self if transport == "gRPC" else Stack(self.address, self.settings, self._in_process, transport)

    def connection(self, key):
        self._connections.append(Connection(self._to, key, self.settings, timeout=60))
        return self._connections[-1]

    def stub(self, kind, key=ADMIN_KEY):
        return kind(self.connection(key).channel)

    async def new_workspace(self):
        name = f"w{uuid.uuid4().hex[:12]}"
        await self.config.CreateWorkspace(CreateWorkspaceRequest(workspace=name))
        return name

    async def publish(self, file, workspace=None):
        """Publishes a `WorkspaceFile`, in a new workspace unless one is named, and returns the workspace's name."""
        request = PublishRequest(workspace=workspace or await self.new_workspace(), file=file)
        request.file.workspace = request.workspace
        await self.config.Publish(request)
        return request.workspace

    async def close(self):
        await asyncio.gather(self.peers.close(), *(connection.close() for connection in self._connections))


@asynccontextmanager
async def running(services=SERVICES, *, port=0, **settings):
    settings = Settings(**{**KEYS, "shutdown_seconds": 0, **settings})
    if not settings.database_url:
        migrated.copy_files(settings, services)
    openers = [importlib.import_module(f"repasse.{name}.service").open_service for name in services]
    given = []

    def open_first(settings, peers):
        given.append(peers)
        return openers[0](settings, peers)

    async with serving([open_first, *openers[1:]], settings, "127.0.0.1", port) as address:
        stack = Stack(address, settings, given[0].in_process)
        try:
            yield stack
        finally:
            await stack.close()
