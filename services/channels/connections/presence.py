"""Read and typing marks. Nothing waits for one, and none is tried twice."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ...runtime.tasks import Tasks
from ..adapters.errors import CallError

_SECONDS = 10
_MAX_IN_FLIGHT = 500


class Presence(Tasks):
    def offer(self, update: Callable[[], Awaitable[None]]) -> None:
        async def attempt() -> None:
            with suppress(CallError, TimeoutError):
                async with asyncio.timeout(_SECONDS):
                    await update()

        if len(self) < _MAX_IN_FLIGHT:
            self.start(attempt())
