"""Runs one service, or several, on one gRPC port."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import start_http_server

from . import limits
from .errors import StartupError
from .handlers import Api
from .peers import Peers
from .settings import Settings

_OPTIONS = (
    ("grpc.so_reuseport", 0),
    ("grpc.max_receive_message_length", limits.GRPC_MESSAGE_BYTES),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
    ("grpc.keepalive_permit_without_calls", 1),
)


@dataclass(frozen=True)
class Service:
    apis: Sequence[Api]
    drain: Callable[[], Awaitable[None]] | None = None
    """Finishes or gives up the service's own work, while the port still answers."""


OpenService = Callable[[Settings, Peers], AbstractAsyncContextManager[Service]]


@asynccontextmanager
async def serving(openers: Sequence[OpenService], settings: Settings, host: str, port: int) -> AsyncIterator[str]:
    """Serves for the length of the block, and gives the address at which this machine reaches the port.

    A service whose address is not set is looked for on this same port.
    """
    server = grpc.aio.server(options=_OPTIONS)
    address = _bind(server, host, port)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(server.stop, None)
        peers = Peers(settings.model_copy(update={"address": settings.address or address}))
        stack.push_async_callback(peers.close)
        services = [await stack.enter_async_context(open_service(settings, peers)) for open_service in openers]
        apis = [api for service in services for api in service.apis]
        server.add_generic_rpc_handlers([api.handler() for api in apis])

        names = [api.descriptor.full_name for api in apis]
        status = health.aio.HealthServicer()
        for name in ("", *names):
            await status.set(name, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(status, server)
        reflection.enable_server_reflection([*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
        if settings.metrics_port is not None:
            stack.callback(_serve_metrics(host, settings.metrics_port))

        await server.start()
        try:
            yield address
        finally:
            await status.enter_graceful_shutdown()
            for service in services:
                if service.drain:
                    await service.drain()
            await server.stop(settings.shutdown_seconds)


def _bind(server: grpc.aio.Server, host: str, port: int) -> str:
    named = f"[{host}]" if ":" in host else host
    try:
        port = server.add_insecure_port(f"{named}:{port}")
    except RuntimeError:
        raise StartupError(f"cannot listen on {named}:{port}; is the port in use? Choose another with --port") from None
    return f"{'127.0.0.1' if host in ('0.0.0.0', '::') else named}:{port}"


def _serve_metrics(host: str, port: int) -> Callable[[], None]:
    try:
        metrics, _ = start_http_server(port, host)
    except OSError as error:
        raise StartupError(f"cannot serve metrics on port {port}: {error}; check REPASSE_METRICS_PORT") from None

    def stop() -> None:
        metrics.shutdown()
        metrics.server_close()

    return stop
