"""Works through the inbox: each sender's events in order, and each workspace with a fair share of the slots."""

import logging
from collections import Counter

from ...runtime.cache import Cache
from ...runtime.database import Database
from ...runtime.errors import InvalidArgument, RepasseError, ResourceExhausted, Unavailable
from ...runtime.fair_limiter import FairLimiter
from ...runtime.retry import wait_after
from ...runtime.settings import Settings
from .. import metrics
from ..adapters.errors import NotNow, Refused
from ..connections.health import ConnectionHealth
from ..connections.presence import Tasks, renewing
from ..connections.registry import ConnectionRegistry, LiveConnection
from . import storage as inbox
from .dispatch import Dispatcher, TooSoon
from .storage import Claimed

log = logging.getLogger(__name__)

_SLOTS, _SLOTS_EACH = 64, 16
# About an hour's worth. Waiting for one of our own services is not a try.
_MAX_TRIES = 20
_LONGEST_WAIT_SECONDS = 300


class Inbox:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        registry: ConnectionRegistry,
        dispatcher: Dispatcher,
        health: ConnectionHealth,
    ) -> None:
        self._database, self._registry, self._dispatcher, self._health = database, registry, dispatcher, health
        self._lease_seconds, self._max_waiting = settings.lease_seconds, settings.max_unanswered_messages
        self._limiter = FairLimiter("webhooks", slots=_SLOTS, each=_SLOTS_EACH, max_waiting=_SLOTS_EACH)
        self._waiting = Cache(self._count, size=10_000, seconds=1)
        self._tasks, self._workers, self._closed = Tasks(), Counter[str](), False

    async def has_room(self, workspace: str) -> bool:
        return await self._waiting.get(workspace) < self._max_waiting

    def wake(self, workspace: str) -> None:
        if not self._closed and self._workers[workspace] < _SLOTS_EACH:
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
                async with self._limiter.slot(workspace):
                    if not (claimed := await inbox.claim(self._database, workspace, self._lease_seconds)):
                        return
                    self.wake(workspace)
                    await self._settle(claimed)
        finally:
            self._workers[workspace] -= 1

    async def _settle(self, claimed: Claimed) -> None:
        async def renew() -> None:
            await inbox.postpone(self._database, claimed, self._lease_seconds)

        connection, outcome, wait, counts = None, "handed", 0.0, True
        try:
            async with renewing(renew, self._lease_seconds):
                if not (connection := await self._registry.find(claimed.workspace, claimed.connection)):
                    raise NotNow("the connection was removed")
                if claimed.tries > _MAX_TRIES or claimed.age > inbox.KEPT_SECONDS:
                    raise Refused("it could not be handed on in time")
                await self._dispatcher.dispatch(connection, claimed)
        except (TooSoon, Unavailable, ResourceExhausted):
            outcome, wait, counts = "postponed", min(0.1 + claimed.age / 10, 5), False
        except Exception as error:
            lasts = type(error) is Refused or isinstance(error, InvalidArgument) or claimed.tries >= _MAX_TRIES
            outcome, wait = "dropped" if lasts else "postponed", wait_after(claimed.tries, 1, _LONGEST_WAIT_SECONDS)
            self._complain(claimed, connection, outcome, error)
        metrics.ARRIVALS.labels(connection.service if connection else "removed", outcome).inc()
        if outcome == "postponed":
            await inbox.postpone(self._database, claimed, wait, counts=counts)
        else:
            await inbox.finish(self._database, claimed)

    def _complain(self, claimed: Claimed, connection: LiveConnection | None, outcome: str, error: Exception) -> None:
        if connection is None or not isinstance(error, Refused | RepasseError):
            log.error("%s/%s: a message was %s", claimed.workspace, claimed.connection, outcome, exc_info=error)
        else:
            self._health.fault(connection, f"a message that came in was {outcome}", error)
