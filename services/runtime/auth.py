"""Who may call what, and the form of a workspace key: `rpk.WORKSPACE.RANDOM`."""

import hashlib
import hmac
import secrets
from collections.abc import Awaitable, Callable
from enum import Enum, auto

from .cache import Cache
from .errors import InvalidArgument, PermissionDenied, Unauthenticated
from .settings import Settings
from .workspaces import SLUG, SLUG_RULE, home_of

RECHECK_SECONDS = 0.75
_PREFIX = "rpk"


class Audience(Enum):
    WORKSPACE = auto()
    """A key of the workspace that the request names, the operator's key, or the service token."""
    OPERATOR = auto()
    SERVICES = auto()


def key_cache(workspace_of_key: Callable[[str], Awaitable[str]]) -> Cache[str, str]:
    """Short-lived enough for a revoked key to be refused within a second."""
    return Cache(workspace_of_key, size=10_000, seconds=RECHECK_SECONDS)


class Gate:
    def __init__(self, settings: Settings, workspace_of_key: Callable[[str], Awaitable[str]]) -> None:
        """`workspace_of_key` takes a key's hash, and gives "" for one that is unknown or revoked."""
        self._admin_key = settings.secret("admin_key").encode()
        self._service_token = settings.secret("service_token").encode()
        self._workspace_of_key = workspace_of_key

    async def admit(self, authorization: str, audience: Audience, workspace: str) -> None:
        scheme, _, key = authorization.partition(" ")
        if scheme.lower() != "bearer" or not (key := key.strip()):
            raise Unauthenticated("send a key as `authorization: Bearer KEY`", reason="KEY_MISSING")
        is_service = hmac.compare_digest(key.encode(), self._service_token)
        is_operator = hmac.compare_digest(key.encode(), self._admin_key)
        if audience is Audience.SERVICES:
            if not is_service:
                raise Unauthenticated("this RPC takes only the service token", reason="KEY_INVALID")
            return
        own = ""
        if not (is_service or is_operator):
            own = workspace_of(key) and await self._workspace_of_key(hash_key(key))
            if not own:
                raise Unauthenticated("the key is unknown or was revoked", reason="KEY_INVALID")
        if audience is Audience.OPERATOR:
            if not is_operator:
                raise PermissionDenied("this RPC takes only the operator's key", reason="OPERATOR_ONLY")
        elif not SLUG.fullmatch(home_of(workspace)):
            raise InvalidArgument.at("workspace", SLUG_RULE if workspace else "is required")
        elif own and own != home_of(workspace):
            raise PermissionDenied(f"the key reaches only the workspace {own!r}", reason="WRONG_WORKSPACE")


def new_key(workspace: str) -> str:
    return f"{_PREFIX}.{workspace}.{secrets.token_urlsafe(32)}"


def hash_key(key: str) -> str:
    """A fast hash is enough: keys are random, so there is nothing to guess from."""
    return hashlib.sha256(key.encode()).hexdigest()


def workspace_of(key: str) -> str:
    """The workspace that a key says it is for, or "" for any other text. Only config can say if that is true."""
    parts = key.split(".")
    return parts[1] if len(parts) == 3 and parts[0] == _PREFIX else ""
