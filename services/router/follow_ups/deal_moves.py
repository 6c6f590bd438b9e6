"""What no message asks for: noticing deals that people moved, retention, and measuring the queues."""

from repasse.v1.config_pb2 import Version
from repasse.v1.crm_pb2 import ACTOR_KIND_API, ListContactsRequest, ListDealMovesRequest

from ...runtime.database import Database
from ...runtime.paging import MAX_SIZE
from ...runtime.rpc.peers import Peers
from ...runtime.times import SECOND
from ...runtime.workspaces import owning_workspace
from .. import metrics
from ..conversations import storage as conversations
from ..conversations.changes import Change
from ..deliveries import storage as deliveries
from ..privacy import retention
from ..queue import assignment
from ..turns import storage as turns
from . import cursors as workspaces

_IDLE_INTERVAL = 60 * SECOND


class Upkeep:
    def __init__(self, database: Database, peers: Peers, seconds: float) -> None:
        self._database, self._peers = database, peers
        self._interval = int(seconds * SECOND)

    async def tend_workspaces(self) -> None:
        """The replicas share the workspaces out between them."""
        while taken := await workspaces.take_for_upkeep(self._database, self._interval):
            workspace, cursor = taken
            version = await self._peers.versions.current(workspace)
            trails_age = version.file.trail_retention.ToMicroseconds()
            if trails_age:
                await turns.expire_trails(self._database, workspace, trails_age)
            rest = await retention.plan(self._database, workspace, version.file)
            if workspace == owning_workspace(workspace) and any(root.follow_ups for root in version.file.agents):
                await self._read_moves(workspace, version, cursor)
            else:
                interval = min(filter(None, (trails_age, rest, _IDLE_INTERVAL)))
                await workspaces.put_off_upkeep(self._database, workspace, max(interval, self._interval))

    async def mend_queue(self) -> None:
        await assignment.gather_stranded(self._database)

    async def measure(self) -> None:
        metrics.UNANSWERED.set(await conversations.unanswered(self._database))
        metrics.OUTBOX_AGE.set(await deliveries.oldest_age(self._database) / SECOND)

    async def _read_moves(self, workspace: str, version: Version, cursor: str) -> None:
        """The CRM calls nobody, so this is how a move made through its API starts the new stage's follow-up."""
        # Turning follow-ups on must not write to everyone whose deal was ever moved.
        since = version.create_time.ToMicroseconds() - _IDLE_INTERVAL
        request = ListDealMovesRequest(workspace=workspace, cursor=cursor, page_size=MAX_SIZE)
        while (page := await self._peers.crm.ListDealMoves(request)).moves:
            moves = (move for move in page.moves if move.move_time.ToMicroseconds() >= since)
            if contact_ids := {move.contact_id for move in moves if move.actor.kind == ACTOR_KIND_API}:
                await self._expect_follow_ups(workspace, contact_ids)
            await workspaces.save_cursor(self._database, workspace, page.cursor)
            request.cursor = page.cursor

    async def _expect_follow_ups(self, workspace: str, contact_ids: set[str]) -> None:
        request = ListContactsRequest(workspace=workspace, contact_ids=contact_ids, page_size=MAX_SIZE)
        for contact in (await self._peers.crm.ListContacts(request)).contacts:
            async with self._database.transaction() as transaction:
                ids = [contact.id, *contact.merged_ids]
                for state in await conversations.of_contacts(transaction, workspace, ids, lock=True):
                    change = Change(state)
                    change.state.expect_follow_up(state.now)
                    await change.write(transaction)
