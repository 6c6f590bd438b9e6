"""Work that runs beside its caller."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

from ...runtime.errors import Unavailable
from ...runtime.retry import repeat
from ..adapters.errors import Refused

log = logging.getLogger(__name__)

_SECONDS = 10
_MAX_IN_FLIGHT = 500


class Tasks(set[asyncio.Task[None]]):
    """Each is safe to lose: what it leaves undone is taken up again when its lease ends."""

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self.add(task := asyncio.create_task(work))
        task.add_done_callback(self._ended)
        return task

    async def stop(self, seconds: float = 0) -> None:
        if self:
            await asyncio.wait(self, timeout=seconds)
        while self:
            for task in self:
                task.cancel()
            await asyncio.wait(self)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self.discard(task)
        if isinstance(error := None if task.cancelled() else task.exception(), Unavailable):
            log.debug("some work must wait: %s", error.message)
        elif error:
            log.error("some work failed, and will be tried again", exc_info=error)


class Presence(Tasks):
    """Read and typing marks. Nothing waits for one, and none is tried twice."""

    def offer(self, update: Callable[[], Awaitable[None]]) -> None:
        async def attempt() -> None:
            with suppress(Refused, TimeoutError):
                async with asyncio.timeout(_SECONDS):
                    await update()

        if len(self) < _MAX_IN_FLIGHT:
            self.start(attempt())


@asynccontextmanager
async def renewing(renew: Callable[[], Awaitable[None]], lease_seconds: float) -> AsyncIterator[None]:
    async def renew_lease() -> None:
        await renew()

    chore = asyncio.create_task(repeat(renew_lease, lease_seconds / 3))
    try:
        yield
    finally:
        chore.cancel()
        await asyncio.wait([chore])
