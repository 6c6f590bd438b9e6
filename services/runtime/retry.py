"""Trying again: the one backoff, and a call that waits for a service."""

import asyncio
import logging
import math
import random
import time
from collections.abc import Awaitable, Callable, Iterator
from itertools import count
from typing import TypeVar

from .errors import Unavailable

log = logging.getLogger(__name__)

Value = TypeVar("Value")


def wait_after(failures: int, first: float, longest: float = math.inf) -> float:
    """The wait after so many failures in a row. It doubles with each."""
    return min(first * 2.0 ** min(max(failures - 1, 0), 64), longest)


def backoff(first: float, longest: float, *, jitter: bool = True) -> Iterator[float]:
    """Waits that double. Jitter takes up to half off each, so that callers cut off together do not return together."""
    for failures in count(1):
        ceiling = wait_after(failures, first, longest)
        yield random.uniform(ceiling / 2, ceiling) if jitter else ceiling


async def while_unavailable(call: Callable[[], Awaitable[Value]], seconds: float) -> Value:
    """Repeats a call that is safe to repeat, until it has been failing as `Unavailable` for so many seconds."""
    deadline, waits = None, backoff(0.05, 1)
    while True:
        try:
            return await call()
        except Unavailable as error:
            if deadline is None:
                log.warning("waiting for a service: %s", error.message)
                deadline = time.monotonic() + seconds
            if time.monotonic() >= deadline:
                raise
        await asyncio.sleep(next(waits))
