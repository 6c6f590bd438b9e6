"""Running the services in the command's own process."""

import importlib
import socket
import tempfile
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from enum import StrEnum
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import SecretStr

from ..client import Client
from ..runtime.rpc.server import OpenService, serving
from ..runtime.settings import Settings
from ..runtime.telemetry.logs import configure_logging
from .failures import CommandError
from .local import KEY_NAMES, connect, named_addresses, random_key

_MODEL_AND_TOOL_SETTINGS = ("providers", "profiles", "mcp_commands", "allowed_tool_hosts")


class ServiceName(StrEnum):
    """They drain from the last to the first."""

    HTTP = "http"
    CONFIG = "config"
    CRM = "crm"
    EXECUTOR = "executor"
    ROUTER = "router"
    CHANNELS = "channels"


STORING = ServiceName.CONFIG, ServiceName.CRM, ServiceName.ROUTER, ServiceName.CHANNELS


def turned_on(settings: Settings) -> list[ServiceName]:
    ports = {ServiceName.CHANNELS: settings.channels_port, ServiceName.HTTP: settings.http_port}
    return [name for name in ServiceName if ports.get(name, True)]


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise CommandError(f"cannot listen on {host}:{port}: {error.strerror}; check --host and --port") from None


def module_of(service: ServiceName) -> ModuleType:
    """Imported on demand, so that a process loads only the services that it serves."""
    return importlib.import_module(f"repasse.{service}.service")


def openers(services: Iterable[ServiceName]) -> list[OpenService]:
    return [module_of(service).open_service for service in services]


@asynccontextmanager
async def temporary_services(**overrides: Any) -> AsyncIterator[Settings]:
    """On loopback, in a folder that is then deleted. Gives the settings by which to reach them.

    Only the settings for models and tools come from the environment: a deployment's database is never touched.
    """
    environment = Settings()
    values: dict[str, Any] = {name: getattr(environment, name) for name in _MODEL_AND_TOOL_SETTINGS}
    values |= {name: SecretStr(random_key()) for name in KEY_NAMES} | overrides
    with tempfile.TemporaryDirectory(prefix="repasse-") as folder:
        settings = Settings.model_construct(data_dir=Path(folder), shutdown_seconds=1, log_level="error", **values)
        # The command itself shows what goes wrong in a turn.
        configure_logging(environment if "log_level" in environment.model_fields_set else settings)
        async with serving(openers(turned_on(settings)), settings, "127.0.0.1", 0) as address:
            yield settings.model_copy(update={"address": address, "api_key": settings.admin_key})


@asynccontextmanager
async def any_server() -> AsyncIterator[Client]:
    """For work that stores nothing: the server that the environment names, or else services of its own."""
    async with AsyncExitStack() as stack:
        if named_addresses(Settings()):
            client = connect()
        else:
            client = Client(settings=await stack.enter_async_context(temporary_services()))
        yield await stack.enter_async_context(client)
