"""`repasse console`: the web console, alone or with the demo's offices behind it."""

import asyncio
from contextlib import AbstractContextManager, AsyncExitStack, nullcontext
from typing import Annotated

import typer
import uvicorn

from ...runtime.settings import Settings
from ...runtime.telemetry.logs import configure_logging
from ..failures import CommandError
from ..hosting import listen, temporary_services
from ..local import client_settings, local_channels_url
from ..options import Model
from ..running import interrupt_on_sigterm, on_event_loop, stop_signal
from ..terminal import say

app = typer.Typer(add_completion=False)


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Uvicorn would raise the signal again on leaving, before the demo's folder is deleted."""
        return nullcontext()


@app.command()
@on_event_loop
async def console(
    port: Annotated[int, typer.Option(min=0, max=65_535, help="The port to listen on. 0 takes any free one.")] = 8080,
    host: Annotated[str, typer.Option(help="The address to listen on. `0.0.0.0` is every interface.")] = "127.0.0.1",
    demo: Annotated[
        bool,
        typer.Option(
            "--demo", help="Use a temporary server, with the example offices and a made-up month. `--model` needs this."
        ),
    ] = False,
    model: Model = None,
) -> None:
    """Serve the web console, until SIGTERM or Ctrl-C."""
    from ...console.app import create_app

    if model and not demo:
        raise CommandError("--model goes with --demo")
    # The demo's month takes a while, and there is nothing to finish until the console serves.
    interrupt_on_sigterm()
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(listen(host, port))
        if demo:
            settings = await _start_demo(stack, model)
        else:
            settings = client_settings()
            configure_logging(settings)
        # The console acts only with the key of whoever signs in.
        keyless = settings.model_copy(update={"api_key": None, "admin_key": None})
        web = create_app(keyless, made_up=demo, local_channels=None if demo else local_channels_url())
        server = _Server(uvicorn.Config(web, log_config=None, access_log=False, timeout_graceful_shutdown=10))
        stop = stop_signal()
        serving = asyncio.create_task(server.serve([listener]))
        serving.add_done_callback(lambda _: stop.set())
        say(
            "The console is at ", (f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}", "bold")
        )
        await stop.wait()
        server.should_exit = True
        web.state.feeds.close()
        await serving


async def _start_demo(stack: AsyncExitStack, model: str | None) -> Settings:
    from ..demo_month.outside import outside_world
    from ..demo_month.playing import OWNER, play_month

    outside = await stack.enter_async_context(outside_world())
    with listen("127.0.0.1", 0) as spare:
        free = spare.getsockname()[1]
    services = temporary_services(
        channels_port=free,
        channels_url=f"http://127.0.0.1:{free}",
        allowed_tool_hosts=[*Settings().allowed_tool_hosts, outside],
    )
    settings = await stack.enter_async_context(services)
    say("Playing a made-up month in the example offices…")
    offices = await play_month(settings, model, outside)
    say(f"The agents now run on {model}." if model else ("The models are scripted; --model uses a real one.", "yellow"))
    for workspace, keys in offices.items():
        say(f"Sign in to {workspace} with: ", (keys[OWNER], "bold"))
    say("The operator's key is: ", (settings.secret("admin_key"), "bold"))
    say("For the other commands: ", (f"REPASSE_ADDRESS={settings.address}", "bold"), ", and a key in REPASSE_API_KEY")
    say(("To see what another role sees, add a person under Settings.", "dim"))
    say(("All of it is deleted when the console stops.", "dim"))
    return settings
