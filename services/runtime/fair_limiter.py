"""Fair shares of something scarce, so that one workspace's flood makes only that workspace wait."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from .admission import wait_while_flooded
from .errors import ResourceExhausted
from .workspaces import owning_workspace


class FairLimiter:
    """So many slots, of which one workspace and its sandbox hold at most `each`.

    A free slot goes to the waiting workspace that holds the fewest. `what` names the work, in the plural.
    """

    def __init__(self, what: str, *, slots: int, each: int, max_waiting: int) -> None:
        self._what, self._free, self._each, self._max_waiting = what, slots, each, max_waiting
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    @asynccontextmanager
    async def slot(self, workspace: str) -> AsyncIterator[None]:
        """Waits for a slot, and holds it for the block. Raises ResourceExhausted if the workspace's queue is full."""
        home = owning_workspace(workspace)
        if self._free and self._held[home] < self._each:
            self._take(home)
        else:
            await self._wait(home)
        try:
            yield
        finally:
            self._give_back(home)

    async def _wait(self, home: str) -> None:
        if len(self._waiting.get(home, ())) >= self._max_waiting:
            raise ResourceExhausted(
                f"the workspace has {self._max_waiting:,} {self._what} waiting, which is the limit; try again shortly",
                reason="TOO_MANY_AT_ONCE",
                retry_after=1,
            )
        given: asyncio.Future[None] = asyncio.Future()
        self._waiting.setdefault(home, deque()).append(given)
        try:
            await asyncio.shield(given)
            await wait_while_flooded()
        except asyncio.CancelledError:
            if given.done():
                self._give_back(home)
            else:
                self._waiting[home].remove(given)
                if not self._waiting[home]:
                    del self._waiting[home]
            raise

    def _take(self, home: str) -> None:
        self._free -= 1
        self._held[home] += 1

    def _give_back(self, home: str) -> None:
        self._free += 1
        self._held[home] -= 1
        if not self._held[home]:
            del self._held[home]
        following = min(self._waiting, key=self._held.__getitem__, default=None)
        if following is not None and self._held[following] < self._each:
            # It goes to the back, so that workspaces that hold as many take turns.
            queue = self._waiting.pop(following)
            self._take(following)
            queue.popleft().set_result(None)
            if queue:
                self._waiting[following] = queue
