"""The router's events and the CRM's, as one list. However many follow it, a replica watches each service once."""

import asyncio
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import contextmanager, suppress

from repasse.internal.v1.crm_pb2 import AwaitEventsRequest, ReadEventsRequest
from repasse.internal.v1.events_pb2 import EventPage
from repasse.v1 import events_pb2 as pb

from ...runtime.database import Database
from ...runtime.errors import Unauthenticated, Unavailable
from ...runtime.events.reading import NEXT, OLDEST, Reader
from ...runtime.events.retention import Retention
from ...runtime.paging import MAX_SIZE, page_size
from ...runtime.rpc.peers import Peers
from ...runtime.tasks import Tasks, Wakeup, Wakeups
from .. import metrics
from ..teams import check_workspace
from . import storage as events
from .cursors import Cursor, interleave, read_cursor, write_cursor

ROUTER, CRM = range(2)
GATHER_SECONDS = 0.1
"""Between two looks at a service, so that a busy workspace's events come in batches."""
CRM_AWAY = Unavailable, Unauthenticated
"""The second passes too, once a change of the service token has reached every replica."""
_CRM_SECONDS = 3
_AWAIT_SECONDS = 5
_RETRY_SECONDS = 0.5


class Feed:
    def __init__(self, database: Database, peers: Peers, tasks: Tasks, sweep_seconds: float) -> None:
        self._database, self._peers, self._crm = database, peers, peers.crm_internal
        self._reader = Reader(database, events.WRITER)
        self._numbering = self._reader.numbering
        self._heads: tuple[dict[str, int], dict[str, int]] = {}, {}
        self._seen = [0, 0]
        self._watchers = Wakeups()
        self._watched = asyncio.Event()
        self.crm_is_away = False
        """As the watch last found it. It spares each follower a wait for a CRM that hangs."""
        tasks.every(GATHER_SECONDS, self._watch_router)
        tasks.every(GATHER_SECONDS, self._watch_crm)
        tasks.every(sweep_seconds, Retention(database, events.WRITER, self._numbering, peers.versions).sweep)

    async def ListEvents(self, request: pb.ListEventsRequest) -> pb.ListEventsResponse:
        workspace, limit = request.workspace, page_size(request.page_size)
        found, cursor, whole = await self._read(workspace, await self._start_of(request), limit)
        return pb.ListEventsResponse(events=found, cursor=write_cursor(workspace, cursor), incomplete=not whole)

    async def StreamEvents(self, request: pb.StreamEventsRequest) -> AsyncGenerator[pb.StreamEventsResponse, None]:
        """It reads the next batch only when the last has been taken, so a slow reader holds just one."""
        workspace, cursor, first = request.workspace, await self._start_of(request), True
        with self.watching(workspace, woken := Wakeup()), metrics.EVENT_STREAMS.track_inprogress():
            while not self._watchers.closed:
                woken.clear()
                if not (first or cursor.is_behind(self.heads(workspace))):
                    await woken.wait()
                    continue
                before = cursor
                found, cursor, _ = await self._read(workspace, cursor, MAX_SIZE, ask_crm=not self.crm_is_away)
                if found or first:
                    yield pb.StreamEventsResponse(events=found, cursor=write_cursor(workspace, cursor))
                elif cursor == before:
                    # The CRM did not answer, or a restored database is behind the heads that were seen.
                    await asyncio.sleep(_RETRY_SECONDS)
                first = False
        raise Unavailable("this replica is stopping; open the stream again with the last cursor")

    async def page(self, service: int, workspace: str, after: int, limit: int, of: Sequence[str] = ()) -> EventPage:
        """One service's events, or only those `of` some contacts."""
        if service == ROUTER:
            return await self._reader.read(workspace, after, limit, of)
        request = ReadEventsRequest(workspace=workspace, after=after, limit=limit, contact_ids=of)
        return (await self._crm.ReadEvents(request, timeout=_CRM_SECONDS)).page

    async def crm_heads_after(self, position: int) -> dict[str, int]:
        """The heads of the workspaces with CRM events past a position. If none has any, it waits a few seconds."""
        return dict((await self._crm.AwaitEvents(AwaitEventsRequest(after=position))).heads)

    async def now(self, workspace: str) -> Cursor:
        return (await self._read(workspace, Cursor(NEXT, NEXT), 1))[1]

    def heads(self, workspace: str) -> Cursor:
        """Where a reader who has had all that can be read would be. It is kept current only while someone watches."""
        router, crm = (heads.get(workspace, OLDEST) for heads in self._heads)
        return Cursor(router, OLDEST if self.crm_is_away else crm)

    @contextmanager
    def watching(self, workspace: str, woken: Wakeup) -> Iterator[None]:
        """Sets `woken` whenever the workspace's heads may have moved."""
        self._watched.set()
        try:
            with self._watchers.listening(workspace, woken):
                yield
        finally:
            if not self._watchers:
                self._watched.clear()

    async def _watch_router(self) -> None:
        await self._watched.wait()
        try:
            heads = await self._numbering.heads_after(self._seen[ROUTER], _AWAIT_SECONDS, self._watchers.__contains__)
        except Unavailable:
            await asyncio.sleep(_RETRY_SECONDS)
            raise
        self._note(ROUTER, heads)

    async def _watch_crm(self) -> None:
        await self._watched.wait()
        try:
            heads = await self.crm_heads_after(self._seen[CRM])
        except CRM_AWAY:
            # Asked from the start, a CRM that is back answers at once.
            self.crm_is_away, self._seen[CRM] = True, 0
            await asyncio.sleep(_RETRY_SECONDS)
        else:
            self.crm_is_away = False
            self._note(CRM, heads)

    def close(self) -> None:
        self._watchers.close()

    async def _start_of(self, request: pb.ListEventsRequest | pb.StreamEventsRequest) -> Cursor:
        if request.cursor in ("", "now"):
            await check_workspace(self._peers, request.workspace)
        return Cursor(NEXT, NEXT) if request.cursor == "now" else read_cursor(request.cursor, request.workspace, OLDEST)

    def _note(self, service: int, heads: dict[str, int]) -> None:
        self._heads[service].update(heads)
        self._seen[service] = max(heads.values(), default=self._seen[service])
        for workspace in heads:
            self._watchers.wake(workspace)

    async def _read(
        self, workspace: str, cursor: Cursor, limit: int, *, ask_crm: bool = True
    ) -> tuple[Sequence[pb.Event], Cursor, bool]:
        """Also says whether the CRM answered. It is asked last, so a contact is heard of before their first message."""
        own, crms = await self.page(ROUTER, workspace, cursor.router, limit), None
        if ask_crm:
            with suppress(*CRM_AWAY):
                crms = await self.page(CRM, workspace, cursor.crm, limit)
        if crms is not None:
            return *interleave([own, crms], limit), True
        # Positions are times, so the database's clock can stand in for the CRM's head.
        stay = await events.clock(self._database) if cursor.crm == NEXT else cursor.crm
        return *interleave([own, EventPage(start=stay, end=stay)], limit), False
