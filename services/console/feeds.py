"""One `StreamEvents` call for each workspace, shared by all the tabs that have it open."""

import asyncio
import logging
from collections.abc import Iterable, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from repasse.v1.events_pb2 import Event, StreamEventsRequest

from ..client import Client
from ..runtime import errors

log = logging.getLogger(__name__)

_CALL_SECONDS = 3600.0
_PAUSE_SECONDS = 0.1
MAX_CHANGES = 500


class Update(NamedTuple):
    """As much of an event as tells a page what to draw again."""

    type: str
    conversation: str
    contact: str
    assignee: str
    """For whom a wait is announced."""


@dataclass(eq=False)
class Viewer:
    api: Client
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    changes: set[Update] = field(default_factory=set)
    missed: bool = False
    """Whether anything at all may have changed: true when the feed starts, and after too many changes to keep."""
    ended: bool = False

    def tell(self, events: Iterable[Event] = (), *, missed: bool = False) -> None:
        for event in events:
            self.changes.add(
                Update(event.type, event.conversation_id, event.contact_id, event.data.get("assignee", ""))
            )
        if missed or len(self.changes) > MAX_CHANGES:
            self.changes, self.missed = set(), True
        self.woken.set()

    def end(self) -> None:
        self.ended = True
        self.woken.set()


class _Feed:
    """Ends its viewers when it fails. Their browsers come back, and start another."""

    def __init__(self, workspace: str) -> None:
        self.viewers: list[Viewer] = []
        self.started = False
        self._request = StreamEventsRequest(workspace=workspace, cursor="now")
        self.task = asyncio.create_task(self._run())

    async def _run(self) -> None:
        try:
            while viewer := next((each for each in self.viewers if not each.ended), None):
                await self._follow(viewer)
                await asyncio.sleep(_PAUSE_SECONDS)
        except errors.RepasseError as error:
            log.debug("the events of %s stopped: %s", self._request.workspace, error.message)
        finally:
            for viewer in self.viewers:
                viewer.end()

    async def _follow(self, lender: Viewer) -> None:
        """With one viewer's key. Returns if another call can go on from where this one stopped."""
        answered = False
        call: Any = lender.api.router.StreamEvents(self._request, timeout=_CALL_SECONDS)
        try:
            async with aclosing(call) as batches:
                async for batch in batches:
                    if batch.events or not self.started:
                        for viewer in self.viewers:
                            viewer.tell(batch.events, missed=not self.started)
                    self._request.cursor = batch.cursor
                    answered = self.started = True
        except errors.Unauthenticated:
            lender.end()
        except errors.Unavailable:
            if not answered:
                raise


class Feeds:
    def __init__(self) -> None:
        self._feeds: dict[str, _Feed] = {}
        self._closed = False

    @contextmanager
    def watching(self, workspace: str, api: Client) -> Iterator[Viewer]:
        feed = self._feeds.get(workspace)
        if feed is None or feed.task.done():
            feed = self._feeds[workspace] = _Feed(workspace)
        viewer = Viewer(api, ended=self._closed)
        feed.viewers.append(viewer)
        if feed.started:
            viewer.tell(missed=True)
        try:
            yield viewer
        finally:
            feed.viewers.remove(viewer)
            if not feed.viewers:
                feed.task.cancel()
                if self._feeds.get(workspace) is feed:
                    del self._feeds[workspace]

    def close(self) -> None:
        """Call it before stopping the server, which would wait for the open streams."""
        self._closed = True
        for feed in self._feeds.values():
            for viewer in feed.viewers:
                viewer.end()
