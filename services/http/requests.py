"""What a request's headers say: its key, its deadline and the encoding of its body."""

from contextlib import suppress

from aiohttp import web

from repasse.v1.config_pb2 import GetCallerRequest
from repasse.v1.config_pb2_grpc import ConfigServiceStub

from ..runtime.auth import key_in, workspace_of
from ..runtime.errors import InvalidArgument, NotFound, Unauthenticated, Unimplemented
from ..runtime.rpc.connections import Connection

_LONGEST_SECONDS = 600
_MAX_KEY_CHARS = 1_000


def key_of(request: web.Request) -> str:
    """The services judge it. This only refuses what a call to them could not carry."""
    key = key_in(request.headers.get("Authorization", ""))
    if not (key.isascii() and key.isprintable() and len(key) <= _MAX_KEY_CHARS):
        raise Unauthenticated("the key is unknown or was revoked", reason="KEY_INVALID")
    return key


async def check_key(config: Connection, key: str) -> None:
    """Before a large body is read. The operator's key names no workspace, and passes for any name."""
    with suppress(NotFound):
        request = GetCallerRequest(workspace=workspace_of(key) or "any")
        await ConfigServiceStub(config.with_key(key).channel).GetCaller(request)


def seconds_of(request: web.Request) -> float:
    if (asked := request.headers.get("Connect-Timeout-Ms")) is None:
        return _LONGEST_SECONDS
    if not (asked.isascii() and asked.isdecimal() and len(asked) <= 10):
        raise InvalidArgument("Connect-Timeout-Ms must be a number of up to 10 digits")
    return int(asked) / 1000


def refuse_compression(request: web.Request) -> None:
    if request.headers.get("Content-Encoding", "identity").lower() != "identity":
        raise Unimplemented("a compressed body is not taken; send it with no Content-Encoding")
