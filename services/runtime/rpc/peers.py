"""How a service reaches the other services."""

from repasse.internal.v1.config_pb2 import CheckKeyRequest
from repasse.internal.v1.config_pb2_grpc import ConfigInternalServiceStub
from repasse.internal.v1.crm_pb2_grpc import CrmInternalServiceStub
from repasse.internal.v1.executor_pb2_grpc import ExecutorServiceStub
from repasse.v1.config_pb2_grpc import ConfigServiceStub
from repasse.v1.crm_pb2_grpc import CrmServiceStub

from ..settings import Settings
from ..versions import Versions
from .connections import Connection

_TIMEOUT_SECONDS = 10


class Peers:
    """Stubs that carry the service token. Each connects on its first call."""

    def __init__(self, settings: Settings) -> None:
        token = settings.secret("service_token")
        self._connections = [
            Connection(settings.address_of(service), token, settings, timeout=_TIMEOUT_SECONDS)
            for service in ("config", "crm", "executor")
        ]
        config, crm, executor = (connection.channel for connection in self._connections)
        self.config = ConfigServiceStub(config)
        self.config_internal = ConfigInternalServiceStub(config)
        self.crm = CrmServiceStub(crm)
        self.crm_internal = CrmInternalServiceStub(crm)
        self.executor = ExecutorServiceStub(executor)
        self.versions = Versions(self.config)

    async def workspace_of_key(self, key_hash: str) -> str:
        return (await self.config_internal.CheckKey(CheckKeyRequest(key_hash=key_hash))).workspace

    async def close(self) -> None:
        for connection in self._connections:
            await connection.close()
