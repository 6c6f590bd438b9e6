"""Whose key it is, and what its role may do. The API enforces roles: the console only hides what would be refused."""

from repasse.v1 import config_pb2, crm_pb2, router_pb2
from repasse.v1.config_pb2 import GetCallerRequest, GetCallerResponse
from repasse.v1.roles_pb2 import least_role

from ..client import Client
from ..runtime.auth import RECHECK_SECONDS
from ..runtime.cache import Cache

_LEAST_ROLES: dict[str, int] = {
    method.name: method.GetOptions().Extensions[least_role]
    for contract in (config_pb2, crm_pb2, router_pb2)
    for service in contract.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}


def may_call(role: int, rpc: str) -> bool:
    return role >= _LEAST_ROLES[rpc]


def caller_cache(client: Client) -> Cache[tuple[str, str], GetCallerResponse]:
    """By key and workspace. Short-lived, since it also tells whether a key still works."""

    async def load(sign_in: tuple[str, str]) -> GetCallerResponse:
        key, workspace = sign_in
        return await client.with_key(key).config.GetCaller(GetCallerRequest(workspace=workspace))

    return Cache(load, size=10_000, seconds=RECHECK_SECONDS)
