"""Works through the inbox, each sender's events in order, and decides what follows a failure."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress

from repasse.internal.v1.channels_pb2 import Arrival

from ...runtime.cache import Cache
from ...runtime.database import Database
from ...runtime.errors import InvalidArgument, RepasseError, ResourceExhausted, Unavailable
from ...runtime.jobs import Job, JobFailed, JobKind, Postponed, Runner
from ...runtime.settings import Settings
from ...runtime.tasks import Tasks
from .. import metrics
from ..adapters.errors import CallError, Retryable
from ..connections.health import ConnectionHealth
from ..connections.registry import ConnectionRegistry, LiveConnection
from . import storage
from .arrivals import as_words
from .dispatch import Dispatcher, TooSoon

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
# About an hour's worth. Waiting for one of our own services is not a try.
_MAX_TRIES = 20
_TRIES_AS_IT_IS = 8
# A download mostly waits, and must keep no text waiting.
_SLOTS = {storage.JOB: 64, storage.JOB_WITH_FILES: 512}


class Inbox:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        registry: ConnectionRegistry,
        dispatcher: Dispatcher,
        health: ConnectionHealth,
        tasks: Tasks,
    ) -> None:
        self._database, self._registry, self._dispatcher, self._health = database, registry, dispatcher, health
        self._max_waiting = settings.max_unanswered_messages
        self._waiting = Cache(self._count, size=10_000, seconds=1)
        self._runners = {
            kind: Runner(database, storage.JOBS, settings.lease_seconds, slots=slots, each=slots // 4)
            for kind, slots in _SLOTS.items()
        }
        for kind, runner in self._runners.items():
            runner.register(kind, JobKind(self._work, seconds=None, first_wait=1, longest_wait=300))
            tasks.every(_POLL_SECONDS, runner.poll)
        tasks.every(settings.lease_seconds, self._tidy)

    async def add(self, connection: LiveConnection, arrivals: Sequence[Arrival]) -> None:
        await storage.add(self._database, connection.workspace, connection.id, arrivals)
        for kind in set(map(storage.kind_of, arrivals)):
            self._runners[kind].wake(connection.workspace)

    async def stop(self, seconds: float) -> None:
        await asyncio.gather(*(runner.stop(seconds) for runner in self._runners.values()))

    async def has_room(self, workspace: str) -> bool:
        return await self._waiting.get(workspace) < self._max_waiting

    async def _count(self, workspace: str) -> int:
        return sum((await storage.waiting(self._database, workspace)).values())

    async def _tidy(self) -> None:
        metrics.INBOX_AGE.set(await storage.oldest_age(self._database))
        await storage.forget_old(self._database)
        # An erasure reaches this log only if the router shares the process.
        with suppress(Unavailable):
            await self._database.overwrite_deleted()

    async def _dispatch(self, connection: LiveConnection, arrival: Arrival, job: Job) -> None:
        """A message that the router will not take as it is still gets there, as its words alone."""
        if job.attempts <= _TRIES_AS_IT_IS:
            try:
                await self._dispatcher.dispatch(connection, arrival, job)
                return
            except InvalidArgument as error:
                self._health.fault(connection, "a message was refused as it came", error)
        await self._dispatcher.dispatch(connection, as_words(arrival), job)

    async def _work(self, job: Job) -> None:
        connection, outcome = None, "postponed"
        try:
            if not (connection := await self._registry.find(job.workspace, job.subject)):
                raise Retryable("the connection was removed")
            if job.attempts > _MAX_TRIES or job.age > storage.KEPT_SECONDS:
                raise CallError("it could not be dispatched in time")
            await self._dispatch(connection, Arrival.FromString(job.body or b""), job)
            outcome = "handed"
        except TooSoon:
            # Sooner than the next sender gives up waiting for this echo.
            raise Postponed(min(0.1 + job.age / 10, 1)) from None
        except (Unavailable, ResourceExhausted):
            raise Postponed(min(0.1 + job.age / 10, 5)) from None
        except Exception as error:
            if type(error) is CallError or isinstance(error, InvalidArgument) or job.attempts >= _MAX_TRIES:
                outcome = "dropped"
            if connection and isinstance(error, CallError | RepasseError):
                self._health.fault(connection, f"a message that came in was {outcome}", error)
            else:
                log.error("%s/%s: a message was %s", job.workspace, job.subject, outcome, exc_info=error)
            if outcome == "postponed":
                raise JobFailed(type(error).__name__) from None
        finally:
            metrics.ARRIVALS.labels(connection.service if connection else "removed", outcome).inc()
