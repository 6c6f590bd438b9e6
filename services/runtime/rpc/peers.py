"""How a service reaches the other services."""

import time

from repasse.internal.v1.config_pb2 import CheckKeyRequest, CheckKeyResponse, RecheckRequest
from repasse.internal.v1.config_pb2_grpc import ConfigInternalServiceStub
from repasse.internal.v1.crm_pb2_grpc import CrmInternalServiceStub
from repasse.internal.v1.executor_pb2_grpc import ExecutorServiceStub
from repasse.internal.v1.ledger_pb2_grpc import LedgerServiceStub
from repasse.internal.v1.router_service_pb2_grpc import RouterInternalServiceStub
from repasse.v1.config_pb2_grpc import ConfigServiceStub
from repasse.v1.crm_pb2_grpc import CrmServiceStub
from repasse.v1.router_pb2_grpc import RouterServiceStub

from ..auth import RECHECK_SECONDS, Caller, caller_in, key_cache
from ..settings import Settings
from ..versions import Versions
from .connections import Connection
from .in_process import InProcessChannel

_TIMEOUT_SECONDS = 10


class Peers:
    """Stubs that carry the service token. Each connects on its first call.

    With `in_process`, a service whose address is not set is called there.
    """

    def __init__(self, settings: Settings, in_process: InProcessChannel | None = None) -> None:
        def connect(service: str) -> Connection:
            is_apart = settings.address or getattr(settings, f"{service}_address")
            to = in_process if in_process and not is_apart else settings.address_of(service)
            return Connection(to, token, settings, timeout=_TIMEOUT_SECONDS)

        # The HTTP service has none, and calls with its callers' keys. Any other's `Authorizer` insists on it.
        token = settings.service_token.get_secret_value() if settings.service_token else ""
        self.in_process = in_process
        self.connections = {service: connect(service) for service in ("config", "crm", "executor", "router")}
        config, crm, executor, router = (connection.channel for connection in self.connections.values())
        self.config = ConfigServiceStub(config)
        self.config_internal = ConfigInternalServiceStub(config)
        self.crm = CrmServiceStub(crm)
        self.crm_internal = CrmInternalServiceStub(crm)
        self.executor = ExecutorServiceStub(executor)
        self.router = RouterServiceStub(router)
        self.ledger = LedgerServiceStub(router)
        self.router_internal = RouterInternalServiceStub(router)
        self.versions = Versions(self.config)
        self._keys = key_cache(self._check_key)
        self.caller_of_key = self._keys.get

    async def recheck(self) -> None:
        """Renews what is cached of the keys, versions and limits in use, so that no request waits for config."""
        request = RecheckRequest(key_hashes=self._keys.in_use(), workspaces=self.versions.in_use())
        if not (request.key_hashes or request.workspaces):
            return
        asked_at = time.monotonic()
        known = await self.config_internal.Recheck(request, timeout=RECHECK_SECONDS)
        for key_hash in request.key_hashes:
            self._keys.put(key_hash, caller_in(known.callers.get(key_hash, CheckKeyResponse())), asked_at)
        for workspace, number in known.current_versions.items():
            self.versions.note_current(workspace, number, known.limits.get(workspace), asked_at)

    async def close(self) -> None:
        for connection in self.connections.values():
            await connection.close()

    async def _check_key(self, key_hash: str) -> Caller | None:
        asked_at = time.monotonic()
        found = await self.config_internal.CheckKey(CheckKeyRequest(key_hash=key_hash))
        if found.current_version:
            self.versions.note_current(found.workspace, found.current_version, found.limits, asked_at)
        return caller_in(found)
