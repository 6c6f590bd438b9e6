"""Bounds each workspace's unanswered messages, without counting them for every new one."""

import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from ...runtime.cache import RENEW_SECONDS, Cache
from ...runtime.database import Database
from ...runtime.errors import ResourceExhausted
from ...runtime.tasks import Tasks
from .. import metrics
from ..conversations import storage as conversations

_RECOUNT_SECONDS = 1.0


@dataclass
class _Tally:
    counted: int
    stored_before: int
    """How many messages this replica had stored when the count began."""


class Backlog:
    """Exact for one replica. Others' messages are seen within a second, so together they can overshoot by that much."""

    def __init__(self, database: Database, limit: int, tasks: Tasks, measure_seconds: float) -> None:
        self._database, self._most = database, limit
        self._tallies = Cache(self._count, size=10_000, seconds=_RECOUNT_SECONDS)
        self._admitted: Counter[str] = Counter()
        self._stored: Counter[str] = Counter()
        tasks.every(RENEW_SECONDS, self.recount)
        tasks.every(measure_seconds, self._measure)

    @asynccontextmanager
    async def room(self, workspace: str) -> AsyncIterator[None]:
        """Holds room for one message while the block stores it."""
        tally = await self._tallies.get(workspace)
        if self._is_full(workspace, tally) and self._stored[workspace] > tally.stored_before:
            # Those stored since the count may have been answered already.
            self._tallies.forget(workspace)
            tally = await self._tallies.get(workspace)
        if self._is_full(workspace, tally):
            raise ResourceExhausted(
                f"the workspace has {self._most:,} unanswered messages; nothing was stored, so send this one again",
                reason="BACKLOG_FULL",
                retry_after=_RECOUNT_SECONDS,
            )
        self._admitted[workspace] += 1
        try:
            yield
        finally:
            self._stored[workspace] += 1

    async def recount(self) -> None:
        """Keeps the counts of the workspaces in use fresh, so that no message waits for one."""
        if names := self._tallies.in_use():
            asked_at, stored_before = time.monotonic(), self._stored.copy()
            counted = await conversations.unanswered_in(self._database, names)
            for name in names:
                self._tallies.put(name, _Tally(counted[name], stored_before[name]), asked_at)

    async def _measure(self) -> None:
        metrics.UNANSWERED.set(await conversations.unanswered(self._database))

    def _is_full(self, workspace: str, tally: _Tally) -> bool:
        return tally.counted + self._admitted[workspace] - tally.stored_before >= self._most

    async def _count(self, workspace: str) -> _Tally:
        stored_before = self._stored[workspace]
        return _Tally((await conversations.unanswered_in(self._database, [workspace]))[workspace], stored_before)
