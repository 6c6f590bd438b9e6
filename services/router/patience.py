"""One of our own services being unreachable is no agent's failure, so a turn waits for it."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from typing import NoReturn, TypeVar

from ..common.errors import Unavailable

log = logging.getLogger(__name__)

Value = TypeVar("Value")
_FIRST_DELAY_SECONDS = 0.05
_LONGEST_DELAY_SECONDS = 1.0


async def patiently(call: Callable[[], Awaitable[Value]], seconds: float) -> Value:
    """Repeats a call that is safe to repeat, until it has been failing as `Unavailable` for so many seconds."""
    deadline, delay = None, _FIRST_DELAY_SECONDS
    while True:
        try:
            return await call()
        except Unavailable as error:
            if deadline is None:
                log.warning("waiting for a service: %s", error.message)
                deadline = time.monotonic() + seconds
            if time.monotonic() >= deadline:
                raise
        await asyncio.sleep(delay * random.uniform(0.5, 1))
        delay = min(2 * delay, _LONGEST_DELAY_SECONDS)


async def repeat(chore: Callable[[], Awaitable[None]], seconds: float) -> NoReturn:
    """Does a background chore for as long as the service runs, whatever goes wrong in a round."""
    while True:
        await asyncio.sleep(seconds)
        try:
            await chore()
        except Unavailable as error:
            log.debug("%s must wait: %s", chore.__qualname__, error.message)
        except Exception:
            log.exception("%s failed", chore.__qualname__)
