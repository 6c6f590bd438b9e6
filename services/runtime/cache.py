"""A bounded cache of what another service knows, in which concurrent misses share one call."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Cache(Generic[Key, Value]):
    def __init__(self, load: Callable[[Key], Awaitable[Value]], *, size: int, seconds: float = float("inf")) -> None:
        self._load, self._size, self._seconds = load, size, seconds
        self._entries: dict[Key, tuple[float, asyncio.Future[Value]]] = {}

    async def get(self, key: Key) -> Value:
        """A value whose load began at most `seconds` ago, or is still going on. Failures are not kept."""
        entry = self._entries.pop(key, None)
        if entry is None or self._is_stale(*entry):
            entry = time.monotonic() + self._seconds, asyncio.ensure_future(self._load(key))
            # Reading the exception keeps asyncio from logging one whose only caller was cancelled.
            entry[1].add_done_callback(lambda load: load.cancelled() or load.exception())
        self._entries[key] = entry
        if len(self._entries) > self._size:
            del self._entries[next(iter(self._entries))]
        return entry[1].result() if entry[1].done() else await asyncio.shield(entry[1])

    def __contains__(self, key: Key) -> bool:
        return key in self._entries and not self._is_stale(*self._entries[key])

    def forget(self, key: Key) -> None:
        self._entries.pop(key, None)

    @staticmethod
    def _is_stale(expiry: float, load: asyncio.Future[Value]) -> bool:
        return load.done() and (expiry < time.monotonic() or load.cancelled() or load.exception() is not None)
