"""The leases that this replica holds. They only save wasted work: it is the fence that keeps a lost turn out."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from ...runtime.database import Database
from ...runtime.errors import Unavailable
from ...runtime.times import SECOND
from ..conversations import storage as conversations
from ..conversations.state import State

log = logging.getLogger(__name__)

_RENEWALS_PER_LEASE = 3
_GIVE_UP_SECONDS = 2


class Leases:
    def __init__(self, database: Database, seconds: float) -> None:
        self._database, self._seconds = database, seconds
        self.microseconds = int(seconds * SECOND)
        self._held: dict[str, tuple[int, asyncio.Timeout]] = {}

    @asynccontextmanager
    async def holding(self, state: State) -> AsyncIterator[None]:
        """Renews a claim's lease while the block runs, and ends the block quietly if the turn is lost."""
        renewing = asyncio.create_task(self._renew(state))
        try:
            async with asyncio.timeout(None) as scope:
                self._held[state.id] = state.fence, scope
                yield
        except TimeoutError:
            log.info("the turn was taken from this replica")
        except (asyncio.CancelledError, Unavailable):
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(_GIVE_UP_SECONDS):
                    await conversations.give_up_lease(self._database, state)
            raise
        finally:
            self._held.pop(state.id, None)
            renewing.cancel()

    def fence_moved(self, conversation_id: str, fence: int | None = None) -> None:
        """Stops a turn of this replica that can no longer commit. With no `fence`, any turn."""
        if (held := self._held.get(conversation_id)) and (fence is None or held[0] < fence):
            del self._held[conversation_id]
            with suppress(RuntimeError):  # The block is already ending.
                held[1].reschedule(0)

    async def _renew(self, state: State) -> None:
        while True:
            await asyncio.sleep(self._seconds / _RENEWALS_PER_LEASE)
            with suppress(Unavailable):
                if not await conversations.renew_lease(self._database, state, self.microseconds):
                    return self.fence_moved(state.id)
