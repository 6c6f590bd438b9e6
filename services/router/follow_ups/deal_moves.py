"""Starts a stage's follow-up when a person or a backend moves a deal there. The feed tells of the move."""

import time
from contextlib import suppress

from repasse.v1.crm_pb2 import ListContactsRequest

from ...runtime.database import Database
from ...runtime.errors import FailedPrecondition, NotFound
from ...runtime.events.reading import OLDEST
from ...runtime.paging import MAX_SIZE
from ...runtime.rpc.peers import Peers
from ...runtime.tasks import Tasks
from ...runtime.times import SECOND
from ...runtime.workspaces import is_sandbox
from ..conversations import storage as conversations
from ..conversations.changes import Change
from ..events.feed import CRM, Feed
from . import storage

_BEFORE_PUBLISHING = 60 * SECOND


class DealMoves:
    """Replicas share a cursor and no lease, since planning a follow-up twice changes nothing."""

    def __init__(self, database: Database, peers: Peers, feed: Feed, tasks: Tasks, seconds: float) -> None:
        self._database, self._peers, self._feed, self._seen = database, peers, feed, 0
        self._unread: dict[str, int] = {}
        """The heads of workspaces that have no follow-ups, for as long as a publication may yet make them count."""
        tasks.every(seconds, self._follow)

    async def _follow(self) -> None:
        heads = await self._feed.crm_heads_after(self._seen)
        for workspace, head in (self._unread | heads).items():
            if not is_sandbox(workspace):
                # A workspace may have contacts and no version.
                self._unread[workspace] = head
                with suppress(FailedPrecondition, NotFound):
                    await self._read(workspace, head)
        recent = time.time() * SECOND - 2 * _BEFORE_PUBLISHING
        self._unread = {workspace: head for workspace, head in self._unread.items() if head > recent}
        self._seen = max(heads.values(), default=self._seen)

    async def _read(self, workspace: str, head: int) -> None:
        version = await self._peers.versions.current(workspace)
        if not any(root.follow_ups for root in version.file.agents):
            return
        # Turning follow-ups on must not write to everyone whose deal was ever moved. A position is also a time.
        since = version.create_time.ToMicroseconds() - _BEFORE_PUBLISHING
        after = max(since, await storage.move_cursor(self._database, workspace))
        while after < head:
            try:
                page = await self._feed.page(CRM, workspace, after, MAX_SIZE)
            except FailedPrecondition:  # Retention has deleted the events after the cursor.
                page = await self._feed.page(CRM, workspace, OLDEST, MAX_SIZE)
            moves = (event for event in page.events if event.type == "deal.moved" and event.data["actor"] == "api")
            if contact_ids := {move.contact_id for move in moves}:
                await self._expect_follow_ups(workspace, contact_ids)
            await storage.save_move_cursor(self._database, workspace, page.end)
            after = page.end if page.events else head
        del self._unread[workspace]

    async def _expect_follow_ups(self, workspace: str, contact_ids: set[str]) -> None:
        request = ListContactsRequest(workspace=workspace, contact_ids=contact_ids, page_size=MAX_SIZE)
        for contact in (await self._peers.crm.ListContacts(request)).contacts:
            async with self._database.transaction() as transaction:
                ids = [contact.id, *contact.merged_ids]
                for state in await conversations.of_contacts(transaction, workspace, ids, lock=True):
                    change = Change(state)
                    change.state.expect_follow_up(state.now)
                    await change.write(transaction)
