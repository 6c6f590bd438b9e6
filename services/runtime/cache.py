"""A bounded cache of what another service knows, in which concurrent misses share one call."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

RENEW_SECONDS = 0.4
"""For a loop that keeps entries fresh: well inside the second for which a key, a version or a count is trusted."""
_IN_USE_SECONDS = 3_600
_MAX_IN_USE = 1_000


@dataclass(slots=True)
class _Entry(Generic[Value]):
    load: asyncio.Future[Value]
    expiry: float
    used: float
    weight: int = 1

    @property
    def is_stale(self) -> bool:
        load = self.load
        return load.done() and (self.expiry < time.monotonic() or load.cancelled() or load.exception() is not None)


class Cache(Generic[Key, Value]):
    """Holds `size` values, or with `weigh`, values that weigh `size` together. The least recently used go first.

    The one that was used last stays, whatever it weighs.
    """

    def __init__(
        self,
        load: Callable[[Key], Awaitable[Value]],
        *,
        size: int,
        seconds: float = float("inf"),
        weigh: Callable[[Value], int] | None = None,
    ) -> None:
        self._load, self._room, self._seconds, self._weigh = load, size, seconds, weigh
        self._entries: dict[Key, _Entry[Value]] = {}

    async def get(self, key: Key) -> Value:
        """A value whose load began at most `seconds` ago, or is still going on. Failures are not kept."""
        now = time.monotonic()
        if (entry := self._entries.get(key)) is None or entry.is_stale:
            entry = self._add(key, _Entry(asyncio.ensure_future(self._load(key)), now + self._seconds, now))
            entry.load.add_done_callback(partial(self._loaded, key, entry))
        else:
            entry.used, self._entries[key] = now, self._entries.pop(key)
        return entry.load.result() if entry.load.done() else await asyncio.shield(entry.load)

    def __contains__(self, key: Key) -> bool:
        return key in self._entries and not self._entries[key].is_stale

    def forget(self, key: Key) -> None:
        if entry := self._entries.pop(key, None):
            self._room += entry.weight

    def in_use(self) -> list[Key]:
        """The keys that are worth keeping fresh: the last ones that were asked for, if that was recently."""
        since, last = time.monotonic() - _IN_USE_SECONDS, islice(reversed(self._entries.items()), _MAX_IN_USE)
        return [key for key, entry in last if entry.used >= since]

    def put(self, key: Key, value: Value, asked_at: float) -> None:
        """Takes a value that was learnt elsewhere, unless a later load has begun. It does not count as a use."""
        entry = self._entries.get(key)
        if entry is not None and entry.expiry >= asked_at + self._seconds:
            return
        known: asyncio.Future[Value] = asyncio.Future()
        known.set_result(value)
        entry = entry or self._add(key, _Entry(known, 0, asked_at))
        entry.load, entry.expiry = known, asked_at + self._seconds
        self._loaded(key, entry, known)

    def _add(self, key: Key, entry: _Entry[Value]) -> _Entry[Value]:
        self.forget(key)
        self._entries[key] = entry
        self._take_room(entry.weight)
        return entry

    def _loaded(self, key: Key, entry: _Entry[Value], load: asyncio.Future[Value]) -> None:
        # Reading the exception keeps asyncio from logging one whose only caller was cancelled.
        if not (load.cancelled() or load.exception()) and self._weigh and self._entries.get(key) is entry:
            before, entry.weight = entry.weight, self._weigh(load.result())
            self._take_room(entry.weight - before)

    def _take_room(self, weight: int) -> None:
        self._room -= weight
        while self._room < 0 and len(self._entries) > 1:
            self.forget(next(iter(self._entries)))
