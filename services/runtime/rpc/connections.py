"""The calling side of gRPC: every call gets a key and a deadline, and fails with a `RepasseError`."""

import asyncio
import copy
import json
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable
from typing import Any, Self, cast

import grpc

from ..errors import from_rpc_error
from ..settings import Settings
from ..telemetry import tracing
from . import tls
from .in_process import InProcessChannel
from .wire import MESSAGE_BYTES

_METADATA_BYTES = 256 * 1024
_OPTIONS = (
    ("grpc.service_config", json.dumps({"loadBalancingConfig": [{"round_robin": {}}]})),
    ("grpc.max_receive_message_length", MESSAGE_BYTES),
    ("grpc.max_metadata_size", _METADATA_BYTES),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    ("grpc.dns_min_time_between_resolutions_ms", 1_000),
    # Pings find a peer that froze or vanished without closing its connection.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.use_local_subchannel_pool", 1),
)


class Connection:
    """Stands in for a channel when a generated stub is built: `RouterServiceStub(connection.channel)`.

    A call takes the request and, optionally, a `timeout`. A stream is an async generator: closing it cancels the call.
    """

    def __init__(self, to: str | InProcessChannel, key: str, settings: Settings, *, timeout: float) -> None:
        self._channel = _open_channel(to, settings) if isinstance(to, str) else cast(grpc.aio.Channel, to)
        self._key = key
        self._timeout = timeout

    @property
    def channel(self) -> grpc.aio.Channel:
        return cast(grpc.aio.Channel, self)

    @property
    def is_connected(self) -> bool:
        return self._channel.get_state() == grpc.ChannelConnectivity.READY

    def with_key(self, key: str) -> Self:
        """The same channel, for calls that carry another key."""
        twin = copy.copy(self)
        twin._key = key
        return twin

    def unary_unary(self, method: str, **codecs: Any) -> Callable[..., Awaitable[Any]]:
        invoke: Any = self._channel.unary_unary(method, **codecs)

        async def call(request: object, *, timeout: float = self._timeout) -> object:
            try:
                return await invoke(request, timeout=timeout, metadata=self._metadata())
            except grpc.aio.AioRpcError as error:
                raise from_rpc_error(error) from None

        return call

    def unary_stream(self, method: str, **codecs: Any) -> Callable[..., AsyncIterator[Any]]:
        invoke: Any = self._channel.unary_stream(method, **codecs)

        async def call(request: object, *, timeout: float = self._timeout) -> AsyncIterator[object]:
            stream = invoke(request, timeout=timeout, metadata=self._metadata())
            try:
                async for response in stream:
                    yield response
            except grpc.aio.AioRpcError as error:
                raise from_rpc_error(error) from None
            finally:
                stream.cancel()

        return call

    def stream_unary(self, method: str, **codecs: Any) -> Callable[..., Awaitable[Any]]:
        invoke: Any = self._channel.stream_unary(method, **codecs)

        async def call(requests: Iterable[object] | AsyncIterable[object], *, timeout: float = self._timeout) -> object:
            # Given the requests, gRPC would turn an error in making one into a cancellation of the caller's task.
            stream = invoke(timeout=timeout, metadata=self._metadata())
            try:
                async for request in requests if isinstance(requests, AsyncIterable) else _one_by_one(requests):
                    try:
                        await stream.write(request)
                    except asyncio.InvalidStateError:  # The call has ended, and awaiting it says why.
                        break
                await stream.done_writing()
                return await stream
            except grpc.aio.AioRpcError as error:
                raise from_rpc_error(error) from None
            finally:
                stream.cancel()

        return call

    async def close(self) -> None:
        await self._channel.close()

    def _metadata(self) -> tuple[tuple[str, str], ...]:
        authorization, parent = ("authorization", f"Bearer {self._key}"), tracing.current_parent()
        return (authorization, (tracing.HEADER, parent)) if parent else (authorization,)


async def _one_by_one(requests: Iterable[object]) -> AsyncIterator[object]:
    for request in requests:
        yield request


def _open_channel(address: str, settings: Settings) -> grpc.aio.Channel:
    if (credentials := tls.channel_credentials(settings)) is None:
        return grpc.aio.insecure_channel(address, _OPTIONS)
    name = [("grpc.ssl_target_name_override", settings.tls_server_name)] if settings.tls_server_name else []
    return grpc.aio.secure_channel(address, credentials, [*_OPTIONS, *name])
