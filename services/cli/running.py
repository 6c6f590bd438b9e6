"""The event loop that commands run on, and their concurrent work."""

import asyncio
import functools
import signal
import sys
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, ParamSpec, TypeVar

from .terminal import err, note, progress

Arguments = ParamSpec("Arguments")
Item = TypeVar("Item")
Result = TypeVar("Result")
_LINE_SECONDS = 10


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


async def for_each(
    label: str, items: Sequence[Item], work: Callable[[Item], Awaitable[Result]], at_once: int
) -> list[Result]:
    """Stops at the first failure. Its progress is a bar on a terminal, and otherwise a line now and then."""
    done: dict[int, Result] = {}
    waiting, last_line = enumerate(items), time.monotonic()

    async def work_through() -> None:
        nonlocal last_line
        for index, item in waiting:
            done[index] = await work(item)
            advance()
            if not err.is_terminal and time.monotonic() - last_line >= _LINE_SECONDS:
                note(f"{label}: {len(done):,} of {len(items):,}")
                last_line = time.monotonic()

    with progress(label, len(items)) as advance:
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(at_once):
                    workers.create_task(work_through())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
    return [done[index] for index in range(len(items))]
