"""The event loop that commands run on."""

import asyncio
import functools
import signal
import sys
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def on_event_loop(command: Callable[Arguments, Coroutine[Any, Any, Result]]) -> Callable[Arguments, Result]:
    """Lets Typer, which calls plain functions, call an async one."""

    @functools.wraps(command)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if sys.platform == "win32":
            return asyncio.run(command(*args, **kwargs))
        import uvloop

        return uvloop.run(command(*args, **kwargs))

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
