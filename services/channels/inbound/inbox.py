"""Works through the inbox: each sender's news in order, and each workspace with a fair share of the places."""

import logging
from collections import Counter

from ...runtime.cache import Cache
from ...runtime.database import Database
from ...runtime.errors import InvalidArgument, RepasseError, ResourceExhausted, Unavailable
from ...runtime.fair_limiter import Shares
from ...runtime.retry import wait_after
from ...runtime.settings import Settings
from .. import metrics
from ..adapters.errors import NotNow, Refused
from ..connections.health import Health
from ..connections.presence import Tasks, renewing
from ..connections.registry import Line, Lines
from . import storage as inbox
from .dispatch import Handing, TooSoon
from .storage import Claimed

log = logging.getLogger(__name__)

_PLACES, _PLACES_EACH = 64, 16
# About an hour's worth. Waiting for one of our own services is not a try.
_MOST_TRIES = 20
_LONGEST_WAIT_SECONDS = 300


class Inbox:
    def __init__(self, settings: Settings, database: Database, lines: Lines, handing: Handing, health: Health) -> None:
        self._database, self._lines, self._handing, self._health = database, lines, handing, health
        self._lease_seconds, self._most_waiting = settings.lease_seconds, settings.max_unanswered_messages
        self._shares = Shares("webhooks", places=_PLACES, each=_PLACES_EACH, most_waiting=_PLACES_EACH)
        self._waiting = Cache(self._count, size=10_000, seconds=1)
        self._tasks, self._workers, self._closed = Tasks(), Counter[str](), False

    async def has_room(self, workspace: str) -> bool:
        return await self._waiting.get(workspace) < self._most_waiting

    def wake(self, workspace: str) -> None:
        if not self._closed and self._workers[workspace] < _PLACES_EACH:
            self._workers[workspace] += 1
            self._tasks.start(self._work(workspace))

    async def poll(self) -> None:
        for workspace in await inbox.workspaces_with_work(self._database):
            self.wake(workspace)

    async def drain(self, seconds: float) -> None:
        self._closed = True
        await self._tasks.stop(seconds)

    async def _count(self, workspace: str) -> int:
        return sum((await inbox.waiting(self._database, workspace)).values())

    async def _work(self, workspace: str) -> None:
        try:
            while not self._closed:
                async with self._shares.place(workspace):
                    if not (claimed := await inbox.claim(self._database, workspace, self._lease_seconds)):
                        return
                    self.wake(workspace)
                    await self._settle(claimed)
        finally:
            self._workers[workspace] -= 1

    async def _settle(self, claimed: Claimed) -> None:
        async def renew() -> None:
            await inbox.postpone(self._database, claimed, self._lease_seconds)

        line, outcome, wait, counts = None, "handed", 0.0, True
        try:
            async with renewing(renew, self._lease_seconds):
                if not (line := await self._lines.find(claimed.workspace, claimed.connection)):
                    raise NotNow("the connection was removed")
                if claimed.tries > _MOST_TRIES or claimed.age > inbox.KEPT_SECONDS:
                    raise Refused("it could not be handed on in time")
                await self._handing.hand(line, claimed)
        except (TooSoon, Unavailable, ResourceExhausted):
            outcome, wait, counts = "postponed", min(0.1 + claimed.age / 10, 5), False
        except Exception as error:
            lasts = type(error) is Refused or isinstance(error, InvalidArgument) or claimed.tries >= _MOST_TRIES
            outcome, wait = "dropped" if lasts else "postponed", wait_after(claimed.tries, 1, _LONGEST_WAIT_SECONDS)
            self._complain(claimed, line, outcome, error)
        metrics.ARRIVALS.labels(line.service if line else "removed", outcome).inc()
        if outcome == "postponed":
            await inbox.postpone(self._database, claimed, wait, counts=counts)
        else:
            await inbox.finish(self._database, claimed)

    def _complain(self, claimed: Claimed, line: Line | None, outcome: str, error: Exception) -> None:
        if line is None or not isinstance(error, Refused | RepasseError):
            log.error("%s/%s: a message was %s", claimed.workspace, claimed.connection, outcome, exc_info=error)
        else:
            self._health.fault(line, f"a message that came in was {outcome}", error)
