"""Background tasks, and the wake-ups that spare them a wait for their next poll."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

from .errors import Unavailable

log = logging.getLogger(__name__)


class Tasks(set[asyncio.Task[None]]):
    """Tasks that end with an `async with` block. One that fails is logged, and stops no other."""

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self.add(task := asyncio.create_task(work))
        task.add_done_callback(self._ended)
        return task

    def every(self, seconds: float, work: Callable[[], Awaitable[object]]) -> None:
        """Repeats the work after each pause of so many seconds, whatever goes wrong in a round."""

        async def repeat() -> None:
            while True:
                await asyncio.sleep(seconds)
                try:
                    await work()
                except Exception as error:
                    _log(getattr(work, "func", work).__qualname__, error)

        self.start(repeat())

    async def stop(self, seconds: float = 0) -> None:
        """Cancels those that do not finish in so many seconds."""
        if self and seconds:
            await asyncio.wait(self, timeout=seconds)
        while self:
            for task in self:
                task.cancel()
            await asyncio.wait(self)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    def _ended(self, task: asyncio.Task[None]) -> None:
        self.discard(task)
        if not task.cancelled() and (error := task.exception()):
            _log(getattr(task.get_coro(), "__qualname__", "a task"), error)


def _log(name: str, error: BaseException) -> None:
    if isinstance(error, Unavailable):
        log.debug("%s must wait: %s", name, error.message)
    else:
        log.error("%s failed", name, exc_info=error)


class Wakeup(asyncio.Event):
    async def sleep(self, seconds: float) -> None:
        """Until it is set, or so many seconds have passed."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.wait()


class Wakeups(dict[str, set[Wakeup]]):
    """Those who wait, by what they wait for."""

    closed = False

    @contextmanager
    def listening(self, key: str, wakeup: Wakeup) -> Iterator[None]:
        self.setdefault(key, set()).add(wakeup)
        try:
            yield
        finally:
            self[key].remove(wakeup)
            if not self[key]:
                del self[key]

    def wake(self, key: str) -> None:
        for wakeup in self.get(key, ()):
            wakeup.set()

    def close(self) -> None:
        self.closed = True
        for key in self:
            self.wake(key)
