"""Counts that are added up in memory, and written in batches that are safe to repeat.

What is written is a running total, never a difference, and each line is counted by one process alone. So the greater
of two copies of a line is the later one, however often and in whatever order they arrive. Readers sum a key's lines.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from operator import add
from typing import NamedTuple

from .errors import RepasseError
from .ids import new_id
from .retry import while_unavailable
from .tasks import Tasks

log = logging.getLogger(__name__)

FLUSH_SECONDS = 0.5
"""A crash loses what was counted since the last flush."""
_BATCH = 500
_IDLE_SECONDS = 86_400
_LAST_FLUSH_SECONDS = 2

Key = tuple[str | int, ...]


class TallyLine(NamedTuple):
    key: Key
    id: str
    totals: tuple[int, ...]


class Tally:
    def __init__(self, write: Callable[[Sequence[TallyLine]], Awaitable[None]]) -> None:
        self._write = write
        self._own: dict[Key, TallyLine] = {}
        self._idle: set[Key] = set()
        self._swept_at = time.monotonic()
        self._unwritten: dict[str, TallyLine] = {}
        self._flushing = asyncio.Lock()

    def add(self, key: Key, *amounts: int) -> TallyLine:
        """Takes one amount for each total, and none below 0."""
        if before := self._own.get(key):
            line = TallyLine(key, before.id, tuple(map(add, before.totals, amounts)))
        else:
            line = TallyLine(key, new_id("line"), amounts)
        self._own[key] = self._unwritten[line.id] = line
        self._idle.discard(key)
        return line

    def relay(self, line: TallyLine) -> None:
        """Takes a line that another process counts, to be written with this one's."""
        if (known := self._unwritten.get(line.id)) is None or known.totals < line.totals:
            self._unwritten[line.id] = line

    def get(self, key: Key) -> TallyLine | None:
        return self._own.get(key)

    def unwritten(self) -> list[TallyLine]:
        return list(self._unwritten.values())

    async def flush(self) -> None:
        """Writes all that was counted before the call. If it raises, what may not have been written is kept."""
        async with self._flushing:
            lines = self.unwritten()
            for start in range(0, len(lines), _BATCH):
                await self._write(batch := lines[start : start + _BATCH])
                for line in batch:
                    if self._unwritten[line.id] is line:
                        del self._unwritten[line.id]
        if time.monotonic() > self._swept_at + _IDLE_SECONDS:
            self._forget_idle()

    @asynccontextmanager
    async def kept(self) -> AsyncIterator["Tally"]:
        """Flushes in the background for the length of the block, and once more at its end."""
        try:
            async with Tasks() as tasks:
                tasks.every(FLUSH_SECONDS, self._try_to_flush)
                yield self
        finally:
            await self.flush_last()

    async def flush_last(self) -> None:
        """For a process that is stopping: it tries for a moment, and then says what is lost."""
        try:
            async with asyncio.timeout(_LAST_FLUSH_SECONDS):
                await while_unavailable(self.flush, _LAST_FLUSH_SECONDS)
        except (RepasseError, TimeoutError) as error:
            log.error("stopping with the latest counts of %d line(s) unwritten: %r", len(self._unwritten), error)

    async def _try_to_flush(self) -> None:
        with suppress(RepasseError):
            await self.flush()

    def _forget_idle(self) -> None:
        """A key that comes back starts a new line."""
        self._own = {key: line for key, line in self._own.items() if key not in self._idle}
        self._idle, self._swept_at = set(self._own), time.monotonic()
