"""Runs one service, or several, on one gRPC port."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
    nullcontext,
)
from dataclasses import dataclass

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import start_http_server

from ..errors import StartupError
from ..settings import Settings
from ..tasks import Tasks
from ..telemetry import tracing
from . import tls
from .handlers import Api
from .health import REFRESH_SECONDS, HealthChecks
from .in_process import InProcessChannel
from .peers import Peers
from .wire import MESSAGE_BYTES

log = logging.getLogger(__name__)

_EXCLUSIVE_PORT = ("grpc.so_reuseport", 0)
_OPTIONS = (
    _EXCLUSIVE_PORT,
    ("grpc.max_receive_message_length", MESSAGE_BYTES),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
    ("grpc.keepalive_permit_without_calls", 1),
)


@dataclass(frozen=True)
class Service:
    apis: Sequence[Api]
    drain: Callable[[], Awaitable[None]] | None = None
    """Finishes or gives up the service's own work, while the port still answers."""
    is_ready: Callable[[], bool] = lambda: True
    listening: Callable[[str], AbstractAsyncContextManager[object]] = nullcontext
    """Opens a port of the service's own on this host, for the length of a block."""


OpenService = Callable[[Settings, Peers], AbstractAsyncContextManager[Service]]


@asynccontextmanager
async def serving(
    openers: Sequence[OpenService],
    settings: Settings,
    host: str,
    port: int,
    *,
    while_bound: Callable[[str], AbstractContextManager[object]] = nullcontext,
) -> AsyncIterator[str]:
    """Serves for the length of the block, and gives the address at which this machine reaches the port.

    A service whose address is not set is called in this process. `while_bound` gets the address as soon as the
    port is open, which is before it answers.
    """
    credentials = tls.server_credentials(settings)
    # With no grace set, an aged connection takes no new call and stays open for those that it has, however long.
    age = ("grpc.max_connection_age_ms", int(settings.connection_age_seconds * 1000))
    server = grpc.aio.server(options=(*_OPTIONS, age))
    address = _bind(server, host, port, credentials, mend="--port")
    async with AsyncExitStack() as stack:
        stack.enter_context(while_bound(address))
        stack.enter_context(tracing.exporting(settings, _process_name(openers)))
        stack.push_async_callback(server.stop, None)
        peers = Peers(settings, in_process := InProcessChannel())
        stack.push_async_callback(peers.close)
        services = [await stack.enter_async_context(open_service(settings, peers)) for open_service in openers]
        apis = {api.descriptor.full_name: api.handlers() for service in services for api in service.apis}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(*api) for api in apis.items()])
        in_process.start({f"/{api}/{name}": handler for api in apis for name, handler in apis[api].items()})
        stack.push_async_callback(in_process.close)

        readiness = {api.descriptor.full_name: service.is_ready for service in services for api in service.apis}
        status = HealthChecks(readiness, [service.is_ready for service in services])
        await status.refresh()
        (await stack.enter_async_context(Tasks())).every(REFRESH_SECONDS, status.refresh)
        health_pb2_grpc.add_HealthServicer_to_server(status.for_callers, server)
        reflection.enable_server_reflection([*readiness, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
        if settings.metrics_port is not None:
            stack.callback(_serve_metrics(host, settings.metrics_port))

        own_ports = await stack.enter_async_context(AsyncExitStack())
        for service in services:
            await own_ports.enter_async_context(service.listening(host))

        await server.start()
        if settings.health_port is not None:
            await stack.enter_async_context(_serving_health(status.for_probes, host, settings.health_port))
        try:
            yield address
        finally:
            await status.say_stopping()
            log.info("stopping: work in flight has %g s to finish", settings.shutdown_seconds)
            await asyncio.sleep(settings.shutdown_delay_seconds)
            await own_ports.aclose()
            # A service comes after those that it calls, and needs them to finish.
            for service in reversed(services):
                if service.drain:
                    await service.drain()
            await server.stop(settings.shutdown_seconds)


def _process_name(openers: Sequence[OpenService]) -> str:
    """`repasse.router` for the router alone, `repasse` for several services."""
    return openers[0].__module__.removesuffix(".service") if len(openers) == 1 else "repasse"


@asynccontextmanager
async def _serving_health(status: object, host: str, port: int) -> AsyncIterator[None]:
    server = grpc.aio.server(options=[_EXCLUSIVE_PORT])
    _bind(server, host, port, None, mend="REPASSE_HEALTH_PORT")
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    await server.start()
    try:
        yield
    finally:
        await server.stop(None)


def _bind(server: grpc.aio.Server, host: str, port: int, credentials: grpc.ServerCredentials | None, mend: str) -> str:
    named = f"[{host}]" if ":" in host else host
    wanted = f"{named}:{port}"
    try:
        port = server.add_secure_port(wanted, credentials) if credentials else server.add_insecure_port(wanted)
    except RuntimeError:
        raise StartupError(
            f"cannot listen on {wanted}; is the port in use, as by another Repasse? Choose another with {mend}"
        ) from None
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
