"""The form of a workspace key: `rpk.WORKSPACE.RANDOM`."""

import hashlib
import secrets

_PREFIX = "rpk"


def new_key(workspace: str) -> str:
    return f"{_PREFIX}.{workspace}.{secrets.token_urlsafe(32)}"


def hash_key(key: str) -> str:
    """A fast hash is enough: keys are random, so there is nothing to guess from."""
    return hashlib.sha256(key.encode()).hexdigest()


def workspace_of(key: str) -> str:
    """The workspace that a key says it is for, or "" for any other text. Only config can say if that is true."""
    parts = key.split(".")
    return parts[1] if len(parts) == 3 and parts[0] == _PREFIX else ""
