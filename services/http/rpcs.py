"""`POST /repasse.v1.SERVICE/RPC`: any public unary RPC, by the Connect protocol."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

from aiohttp import web
from google.protobuf.message_factory import GetMessageClass

from repasse.v1 import config_pb2, crm_pb2, router_pb2

from ..runtime.errors import DeadlineExceeded, Unimplemented
from ..runtime.rpc.connections import Connection
from ..runtime.telemetry import tracing
from .codecs import CODECS, JSON
from .errors import NoSuchPath, TooLarge, UnsupportedType
from .requests import check_key, key_of, refuse_compression, seconds_of

Value = TypeVar("Value")

_RPCS = {
    f"/{service.full_name}/{rpc.name}": (name, rpc)
    for name, contract in {"config": config_pb2, "crm": crm_pb2, "router": router_pb2}.items()
    for service in contract.DESCRIPTOR.services_by_name.values()
    for rpc in service.methods
}
_SMALL_BYTES = 64 * 1024
"""A larger body is read only for a key that works, and a larger message is converted off the event loop."""
_READING_SECONDS = 120


class Rpcs:
    def __init__(self, connections: Mapping[str, Connection]) -> None:
        self._connections = connections

    async def call(self, request: web.Request) -> web.Response:
        if request.path not in _RPCS:
            raise NoSuchPath(f"there is no RPC {request.path[1:100]}; /openapi.json lists them")
        (service, rpc), key, seconds = _RPCS[request.path], key_of(request), seconds_of(request)
        if rpc.client_streaming or rpc.server_streaming:
            raise Unimplemented(f"{rpc.name} is a stream, which only gRPC serves; /openapi.json lists the others")
        if (codec := CODECS.get(request.content_type)) is None:
            raise UnsupportedType(f"send the body with the header `Content-Type: {JSON}`")
        refuse_compression(request)

        body, takes, gives = (
            await self._body_of(request, key, codec.max_bytes),
            *map(GetMessageClass, (rpc.input_type, rpc.output_type)),
        )
        message = await _converted(len(body), partial(codec.read, takes, body))
        codecs = {"request_serializer": takes.SerializeToString, "response_deserializer": gives.FromString}
        invoke = self._connections[service].with_key(key).unary_unary(request.path, **codecs)
        with tracing.span(f"POST {request.path}", request.headers.get(tracing.HEADER, "")):
            response = await invoke(message, timeout=seconds)
        written = await _converted(response.ByteSize(), partial(codec.write, response))
        return web.Response(body=written, content_type=request.content_type)

    async def _body_of(self, request: web.Request, key: str, limit: int) -> bytes:
        body = bytearray()
        _check_size(request.content_length or 0, limit)
        try:
            async with asyncio.timeout(_READING_SECONDS):
                async for piece in request.content.iter_any():
                    if len(body) <= _SMALL_BYTES < len(body) + len(piece):
                        await check_key(self._connections["config"], key)
                    body += piece
                    _check_size(len(body), limit)
        except TimeoutError:
            raise DeadlineExceeded(f"the body did not arrive within {_READING_SECONDS} s") from None
        return bytes(body)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"the body has more than {limit >> 20} MiB, which is the limit; files go to /media")


async def _converted(size: int, convert: Callable[[], Value]) -> Value:
    return await asyncio.to_thread(convert) if size > _SMALL_BYTES else convert()
