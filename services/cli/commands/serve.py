"""`repasse serve`: one service, or all in one process."""

import gc
import logging
from contextlib import nullcontext, suppress
from functools import partial
from typing import Annotated

import typer

from ...runtime.errors import StartupError
from ...runtime.rpc.server import serving
from ...runtime.settings import DEFAULT_PORT, Settings
from ...runtime.telemetry.logs import configure_logging
from ..failures import CommandError
from ..hosting import ServiceName, listen, openers, turned_on
from ..local import announced, named_addresses, settings_in, with_generated_keys
from ..options import DataDir
from ..running import on_event_loop, stop_signal

log = logging.getLogger(__name__)
app = typer.Typer(add_completion=False)

_CHANNELS_PORT = 8081
# About 200 turns in flight hold so many, so that their coming and going alone seldom starts a collection.
_OBJECTS_BETWEEN_COLLECTIONS = 30_000


@app.command()
@on_event_loop
async def serve(
    service: Annotated[
        ServiceName | None, typer.Argument(help="Run only this service. Default: all, on one port.")
    ] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65_535, help="The port to listen on. 0 takes any free one.")
    ] = DEFAULT_PORT,
    host: Annotated[str, typer.Option(help="The address to listen on. `0.0.0.0` is every interface.")] = "127.0.0.1",
    data_dir: DataDir = None,
    no_channels: Annotated[
        bool, typer.Option("--no-channels", help="Take no webhooks, unless `REPASSE_CHANNELS_PORT` is set.")
    ] = False,
) -> None:
    """Run the services, until SIGTERM or Ctrl-C.

    With all the services in one process, the keys that are not set are made on the first start and kept in the data
    folder. Secrets cannot be read without its `secret_key`, but a backup needs none.

    If it makes the operator's key, your other commands find the server by themselves, and it also takes connections'
    webhooks. That is on port 8081, or on any free port if 8081 is taken or `--port` is changed.

    One service alone, as in `repasse serve router --host 0.0.0.0`, needs its keys and its peers' addresses in the
    environment.
    """
    stop = stop_signal()
    settings = settings_in(data_dir)
    configure_logging(settings)
    if service is ServiceName.HTTP and not named_addresses(settings):
        raise StartupError("set REPASSE_ADDRESS to where the other services are, or each one's own address")
    if service in (ServiceName.EXECUTOR, ServiceName.CRM) and not (settings.router_address or settings.address):
        raise StartupError("set REPASSE_ROUTER_ADDRESS to where the router is, which keeps the count of what is spent")
    makes_admin_key = not service and not settings.admin_key
    if makes_admin_key and not (settings.channels_port or no_channels):
        settings = settings.model_copy(update={"channels_port": _channels_port(settings, host, port)})
    services = [service] if service else turned_on(settings)
    if not service:
        settings = with_generated_keys(settings)
    key_file = settings.data_dir / "admin_key"
    announce = (
        partial(announced, key_file=key_file, channels_port=settings.channels_port) if makes_admin_key else nullcontext
    )
    async with serving(openers(services), settings, host, port, while_bound=announce) as address:
        _calm_garbage_collector()
        log.info("serving %s at %s", ", ".join(services), address)
        if ServiceName.CHANNELS in services:
            log.info("taking webhooks on port %d; `repasse connections WORKSPACE` lists them", settings.channels_port)
        if ServiceName.HTTP in services:
            log.info("serving HTTP and JSON on port %d; /openapi.json describes it", settings.http_port)
        if makes_admin_key:
            log.info("the operator's key is in %s; next, in another terminal: repasse apply FILE", key_file)
        await stop.wait()


def _channels_port(settings: Settings, host: str, port: int) -> int | None:
    """The usual port for the server at the usual port, so that a tunnel outlasts a restart. Otherwise any free one."""
    is_usual = port == DEFAULT_PORT and _CHANNELS_PORT not in (
        settings.http_port,
        settings.metrics_port,
        settings.health_port,
    )
    for wanted in (_CHANNELS_PORT, 0) if is_usual else (0,):
        with suppress(CommandError), listen(host, wanted) as spare:
            return int(spare.getsockname()[1])
    return None


def _calm_garbage_collector() -> None:
    """A collection stops every turn in flight to walk its objects, and finds little: a turn leaves few cycles."""
    gc.freeze()  # What start-up made lives for ever.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
