"""The event loop that commands run on."""

import asyncio
import functools
import signal
import sys
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec

Arguments = ParamSpec("Arguments")


def on_event_loop(command: Callable[Arguments, Coroutine[Any, Any, None]]) -> Callable[Arguments, None]:
    """Lets Typer, which calls plain functions, call an async one."""

    @functools.wraps(command)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        if sys.platform == "win32":
            asyncio.run(command(*args, **kwargs))
        else:
            import uvloop

            uvloop.run(command(*args, **kwargs))

    return run


def stop_signal() -> asyncio.Event:
    """An event that SIGTERM or Ctrl-C sets. A second Ctrl-C interrupts, for whoever will not wait."""
    stop, loop = asyncio.Event(), asyncio.get_running_loop()

    def interrupt() -> None:
        stop.set()
        loop.remove_signal_handler(signal.SIGINT)

    if sys.platform != "win32":
        loop.add_signal_handler(signal.SIGTERM, stop.set)
        loop.add_signal_handler(signal.SIGINT, interrupt)
    return stop


def interrupt_on_sigterm() -> None:
    """A CI job is cancelled with SIGTERM, after which nothing may be left, as after Ctrl-C."""
    if sys.platform != "win32":
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, signal.raise_signal, signal.SIGINT)
