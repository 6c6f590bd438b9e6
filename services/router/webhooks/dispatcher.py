"""Knows every workspace's webhooks, and gives a job to each that has events to post.

A webhook has a job only while it is behind and may post. Whether it is behind is worked out afresh in each round, from
its stored cursor and the services' heads, so no crash or missed signal leaves one stuck.
"""

import asyncio
import math
import time
from contextlib import ExitStack, suppress

from repasse.internal.v1.config_pb2 import ListPublishedWebhooksRequest, PublishedWebhook
from repasse.v1 import events_pb2 as pb
from repasse.v1.config_pb2 import Version

from ...runtime.database import Database
from ...runtime.errors import NotFound, Unavailable
from ...runtime.events.reading import OLDEST
from ...runtime.jobs import Job, JobKind, Runner
from ...runtime.rpc.peers import Peers
from ...runtime.settings import Settings
from ...runtime.tasks import Tasks, Wakeup
from ...runtime.times import SECOND
from ...team.events import MAX_WEBHOOKS
from .. import metrics
from ..events.cursors import Cursor
from ..events.feed import GATHER_SECONDS, Feed
from ..tables import JOBS
from ..teams import check_workspace
from . import posting
from . import storage as webhooks
from .rules import POST_SECONDS, id_of

_FRESH_SECONDS = 1
"""The oldest that the list of webhooks is when a post is made."""
_IDLE_SECONDS = 5
"""Between two rounds that nothing asks for. A new webhook loses nothing by it: it starts from its publication."""
_POLL_SECONDS = 0.25
# A job that waits for an endpoint costs only a socket. So there are slots for all, apart from other jobs' slots.
_SLOTS = 1_000
_START = Cursor(OLDEST, OLDEST)


class Webhooks:
    def __init__(self, database: Database, peers: Peers, settings: Settings, feed: Feed, tasks: Tasks) -> None:
        self._database, self._peers, self._settings, self._feed = database, peers, settings, feed
        kind = JobKind(self._work, seconds=posting.SECONDS + POST_SECONDS + 10, attempts=3, first_wait=0.5)
        self.runner = Runner(database, JOBS, settings.lease_seconds, slots=_SLOTS, each=MAX_WEBHOOKS)
        self.runner.register(webhooks.JOB, kind)
        self._published: dict[str, PublishedWebhook] = {}
        self._cursors: dict[str, Cursor] = {}
        """As last read. They spare the database a question about a webhook that has caught up."""
        self._refreshing, self._refreshed_at = asyncio.Lock(), -math.inf
        self._woken, self._watches = Wakeup(), ExitStack()
        peers.versions.listeners.append(self._notice)
        tasks.every(GATHER_SECONDS, self._dispatch)
        # It finds the jobs of removed webhooks, which end as soon as they are taken.
        tasks.every(settings.lease_seconds / 3, self.runner.poll)
        tasks.every(settings.lease_seconds / 3, self._measure)

    async def _dispatch(self) -> None:
        """One round, and the wait for the next."""
        self._woken.clear()
        if time.monotonic() - self._refreshed_at > _FRESH_SECONDS:
            with suppress(Unavailable):
                await self._refresh()
        wait = float(_FRESH_SECONDS)
        with suppress(Unavailable):
            behind = [each for id_, each in self._published.items() if self._is_behind(id_, each)]
            wait = await self._start(behind) if behind else _IDLE_SECONDS
        await self._woken.sleep(wait)

    async def _measure(self) -> None:
        counts = await webhooks.count_troubled(self._database, self._published) if self._published else (0, 0)
        for state, count in zip(("failing", "disabled"), counts, strict=True):
            metrics.WEBHOOKS.labels(state).set(count)

    async def ListWebhooks(self, request: pb.ListWebhooksRequest) -> pb.ListWebhooksResponse:
        own = await self._of(request.workspace)
        found = zip(own, await webhooks.states(self._database, own.values()), strict=True)
        return pb.ListWebhooksResponse(webhooks=[state.status(name) for name, state in found])

    async def ResumeWebhook(self, request: pb.ResumeWebhookRequest) -> pb.ResumeWebhookResponse:
        own = await self._of(request.workspace)
        if request.name not in own:
            why = f"no webhook is named {request.name[:100]!r}; the workspace has: {', '.join(own) or 'none'}"
            raise NotFound(why, reason="WEBHOOK_NOT_FOUND")
        while True:
            (state,) = await webhooks.states(self._database, [own[request.name]])
            # One that works has missed nothing, so a repeat of this call skips no more.
            if not state.failure:
                break
            state.switch_on()
            if request.skip_missed:
                state.move_to(await self._feed.now(request.workspace))
            if await webhooks.save(self._database, state):
                break
        self._woken.set()
        return pb.ResumeWebhookResponse(webhook=state.status(request.name))

    async def _refresh(self) -> None:
        """While config is away, the last that was known stands."""
        async with self._refreshing:
            self._refreshed_at = time.monotonic()
            listed = await self._peers.config_internal.ListPublishedWebhooks(ListPublishedWebhooksRequest())
            if (published := {id_of(each): each for each in listed.webhooks}) == self._published:
                return
            self._published, self._cursors = published, {}
            self._watches.close()
            for workspace in {each.workspace for each in listed.webhooks}:
                self._watches.enter_context(self._feed.watching(workspace, self._woken))
            self._woken.set()
            await webhooks.keep_only(self._database, published)

    def _notice(self, version: Version) -> None:
        if version.file.webhooks:
            self._refreshed_at = -math.inf
            self._woken.set()

    async def _of(self, workspace: str) -> dict[str, PublishedWebhook]:
        await check_workspace(self._peers, workspace)
        await self._refresh()
        return dict(
            sorted((each.webhook.name, each) for each in self._published.values() if each.workspace == workspace)
        )

    def _is_behind(self, id_: str, published: PublishedWebhook) -> bool:
        return self._cursors.get(id_, _START).is_behind(self._feed.heads(published.workspace))

    async def _start(self, behind: list[PublishedWebhook]) -> float:
        """Gives the seconds until one may need a job again."""
        due, wait = [], float(_IDLE_SECONDS)
        for published, state in zip(behind, await webhooks.states(self._database, behind), strict=True):
            self._cursors[state.id] = state.cursor
            if state.may_post and self._is_behind(state.id, published):
                due.append(published)
            elif not (state.may_post or state.disabled):
                wait = min(wait, (state.retry_at - state.now) / SECOND)
        for published in due:
            await webhooks.add_job(self._database, published)
            self.runner.wake(published.workspace)
        return _POLL_SECONDS if due else wait

    async def _work(self, job: Job) -> float | None:
        if job.subject not in self._published:
            await self._refresh()
        if (published := self._published.get(job.subject)) is None:
            return None

        def is_current() -> bool:
            return self._published.get(job.subject) == published

        more = await posting.Posting(
            self._database, self._peers, self._settings, self._feed, published, is_current
        ).run()
        return 0 if more else None
