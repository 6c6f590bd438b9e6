"""Who may call what, who is calling, and the form of a workspace key: `rpk.WORKSPACE.RANDOM`."""

import hashlib
import hmac
import secrets
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass

from repasse.internal.v1.config_pb2 import CheckKeyResponse
from repasse.v1.roles_pb2 import ROLE_BUILDER, ROLE_OPERATOR, ROLE_OWNER, ROLE_UNSPECIFIED, Role

from .cache import Cache
from .errors import InvalidArgument, PermissionDenied, Unauthenticated
from .settings import Settings
from .workspaces import SLUG, SLUG_RULE, is_sandbox, owning_workspace

RECHECK_SECONDS = 0.75
_PREFIX = "rpk"


@dataclass(frozen=True, slots=True)
class Caller:
    role: Role.ValueType
    workspace: str = ""
    """Empty, like the key's id and name, for the operator's key and the service token."""
    key_id: str = ""
    name: str = ""

    def signature(self, author: str = "") -> str:
        """The name that goes on record. Only an owner may give another's, as a backend does for its users."""
        return author if author and self.role >= ROLE_OWNER else self.name

    def require(self, least: Role.ValueType, what: str) -> None:
        if least == ROLE_UNSPECIFIED:
            raise PermissionDenied(f"{what} declares no role, so no key may call it", reason="ROLE_UNDECLARED")
        if self.role >= least:
            return
        if least == ROLE_OPERATOR:
            raise PermissionDenied(f"{what} takes only the operator's key", reason="OPERATOR_ONLY")
        raise PermissionDenied(
            f"{what} needs the role {role_name(least)}, and this key's is {role_name(self.role)}", reason="ROLE_TOO_LOW"
        )


_SERVICE, _OPERATOR = Caller(ROLE_OWNER), Caller(ROLE_OPERATOR)
CALLER: ContextVar[Caller] = ContextVar("caller", default=_SERVICE)
"""Whose RPC is being served. Work that outlives the RPC, such as a turn, must not read it."""

CallerOfKey = Callable[[str], Awaitable[Caller | None]]
"""Takes a key's hash, and gives None for one that is unknown or revoked."""


def role_name(role: Role.ValueType) -> str:
    return Role.Name(role).removeprefix("ROLE_").lower()


def caller_in(found: CheckKeyResponse) -> Caller | None:
    return Caller(found.role, found.workspace, found.key_id, found.name) if found.workspace else None


def key_cache(caller_of_key: CallerOfKey) -> Cache[str, Caller | None]:
    """Short-lived enough for a revoked key to be refused within a second."""
    return Cache(caller_of_key, size=10_000, seconds=RECHECK_SECONDS)


class Authorizer:
    def __init__(self, settings: Settings, caller_of_key: CallerOfKey) -> None:
        self._admin_key = settings.secret("admin_key").encode()
        self._service_token = settings.secret("service_token").encode()
        self._caller_of_key = caller_of_key

    def admit_service(self, authorization: str) -> None:
        if not hmac.compare_digest(key_in(authorization).encode(), self._service_token):
            raise Unauthenticated("this RPC takes only the service token", reason="KEY_INVALID")

    async def admit(self, authorization: str, least: Role.ValueType, workspace: str) -> Caller:
        caller = await self._identify(key_in(authorization))
        if least != ROLE_OPERATOR:
            if not SLUG.fullmatch(owning_workspace(workspace)):
                raise InvalidArgument.at("workspace", SLUG_RULE if workspace else "is required")
            if caller.workspace and caller.workspace != owning_workspace(workspace):
                raise PermissionDenied(
                    f"the key reaches only the workspace {caller.workspace!r}", reason="WRONG_WORKSPACE"
                )
        caller.require(least, "this call")
        if is_sandbox(workspace):
            caller.require(ROLE_BUILDER, "the sandbox")
        return caller

    async def _identify(self, key: str) -> Caller:
        if hmac.compare_digest(key.encode(), self._admin_key):
            return _OPERATOR
        if hmac.compare_digest(key.encode(), self._service_token):
            return _SERVICE
        if workspace_of(key) and (caller := await self._caller_of_key(hash_key(key))):
            return caller
        raise Unauthenticated("the key is unknown or was revoked", reason="KEY_INVALID")


def key_in(authorization: str) -> str:
    scheme, _, key = authorization.partition(" ")
    if scheme.lower() != "bearer" or not key.strip():
        raise Unauthenticated("send a key as `authorization: Bearer KEY`", reason="KEY_MISSING")
    return key.strip()


def new_key(workspace: str) -> str:
    return f"{_PREFIX}.{workspace}.{secrets.token_urlsafe(32)}"


def hash_key(key: str) -> str:
    """A fast hash is enough: keys are random, so there is nothing to guess from."""
    return hashlib.sha256(key.encode()).hexdigest()


def workspace_of(key: str) -> str:
    """The workspace that a key says it is for, or "" for any other text. Only config can say if that is true."""
    parts = key.split(".")
    return parts[1] if len(parts) == 3 and parts[0] == _PREFIX else ""
