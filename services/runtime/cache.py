"""A bounded cache of what another service knows, in which concurrent misses share one call."""

import asyncio
import heapq
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from cachetools import LRUCache

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

RENEW_SECONDS = 0.4
"""For a loop that keeps entries fresh: well inside the second for which a key, a version or a count is trusted."""
_IN_USE_SECONDS = 3_600
_MAX_IN_USE = 1_000


@dataclass(slots=True)
class _Entry(Generic[Value]):
    value: Value
    expiry: float
    used: float


class Cache(Generic[Key, Value]):
    """Holds `size` values, or with `weigh`, values that weigh `size` together. The least recently used go first.

    The one that was loaded last stays, whatever it weighs.
    """

    def __init__(
        self,
        load: Callable[[Key], Awaitable[Value]],
        *,
        size: int,
        seconds: float = float("inf"),
        weigh: Callable[[Value], int] = lambda _: 1,
    ) -> None:
        self._load, self._seconds = load, seconds
        self._entries = LRUCache[Key, _Entry[Value]](size, lambda entry: min(weigh(entry.value), size))
        self._loading: dict[Key, asyncio.Future[Value]] = {}

    async def get(self, key: Key) -> Value:
        """A value whose load began at most `seconds` ago, or is still going on. Failures are not kept."""
        now = time.monotonic()
        if (entry := self._entries.get(key)) is not None:
            entry.used = now
            if now <= entry.expiry:
                return entry.value
        if (load := self._loading.get(key)) is None:
            load = self._loading[key] = asyncio.ensure_future(self._load(key))
            load.add_done_callback(partial(self._loaded, key, now))
        return await asyncio.shield(load)

    def __contains__(self, key: Key) -> bool:
        return key in self._loading or (key in self._entries and time.monotonic() <= self._entries[key].expiry)

    def forget(self, key: Key) -> None:
        self._entries.pop(key, None)
        self._loading.pop(key, None)

    def in_use(self) -> list[Key]:
        """The keys that are worth keeping fresh: the last ones that were asked for, if that was recently."""
        since, entries = time.monotonic() - _IN_USE_SECONDS, self._entries.items()
        last = heapq.nlargest(_MAX_IN_USE, entries, key=lambda item: item[1].used)
        return [key for key, entry in last if entry.used >= since]

    def put(self, key: Key, value: Value, asked_at: float) -> None:
        """Takes a value that was learnt elsewhere, unless it has a later one. It does not count as a use."""
        if (entry := self._entries.get(key)) is None or entry.expiry < asked_at + self._seconds:
            self._entries[key] = _Entry(value, asked_at + self._seconds, entry.used if entry else asked_at)

    def _loaded(self, key: Key, asked_at: float, load: asyncio.Future[Value]) -> None:
        # Reading the exception keeps asyncio from logging one whose only caller was cancelled.
        failed = load.cancelled() or load.exception()
        if self._loading.get(key) is load:
            del self._loading[key]
            if failed:
                self._entries.pop(key, None)
            else:
                self.put(key, load.result(), asked_at)
