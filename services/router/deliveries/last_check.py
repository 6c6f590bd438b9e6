"""Judges deliveries as they are about to be sent, and takes back those that may not go."""

from collections.abc import Sequence
from dataclasses import dataclass

from repasse.internal.v1.router_pb2 import SEND_CAUSE_RECORDED, SendConditions
from repasse.v1.crm_pb2 import ListContactsRequest
from repasse.v1.router_pb2 import DELIVERY_STATE_FAILED, DeliveryReport

from ...runtime.database import Database
from ...runtime.errors import FailedPrecondition
from ...runtime.paging import MAX_SIZE
from ...runtime.rpc.peers import Peers
from ...runtime.times import SECOND
from ..campaigns import storage as campaigns
from ..conversations import storage as conversations
from ..conversations.state import State
from ..events.feed import CRM, CRM_AWAY, Feed
from . import reports
from . import storage as deliveries
from .rules import Verdict, verdict_on
from .storage import Held

_CRM_SECONDS = 2


@dataclass(frozen=True)
class LastCheck:
    database: Database
    peers: Peers
    feed: Feed

    async def passing(self, offered: Sequence[Held]) -> list[Held]:
        """Those that may go. It stops asking a CRM that is away, so that replies are not kept waiting."""
        passed, crm_is_away = [], False
        for held in offered:
            verdict = Verdict("withdraw" if held.withdrawn else "send")
            if held.conditions and not held.withdrawn:
                try:
                    verdict = Verdict("wait", 5 * SECOND) if crm_is_away else await self._judge(held)
                except CRM_AWAY:
                    verdict, crm_is_away = Verdict("wait", 5 * SECOND), True
            if verdict.kind == "send":
                passed.append(held)
            elif verdict.kind == "wait":
                await deliveries.extend(self.database, held.id, held.attempt, verdict.wait, postpone=True)
            elif verdict.kind == "missed":
                report = DeliveryReport(id=held.id, state=DELIVERY_STATE_FAILED, detail=verdict.cause)
                await reports.record(self.database, held.workspace, [report], only_waiting=True)
            else:
                await reports.withdraw(self.database, held)
        return passed

    async def _judge(self, held: Held) -> Verdict:
        if (state := await conversations.get(self.database, held.conversation_id)) is None:
            return Verdict("withdraw")
        conditions = SendConditions.FromString(held.conditions or b"")
        if conditions.campaign_id and not await campaigns.is_running(self.database, conditions.campaign_id):
            return Verdict("withdraw")
        # Whoever writes by hand to someone who had opted out already knows of it.
        opted_out = await self._opted_out(state, held.sequence if conditions.cause == SEND_CAUSE_RECORDED else None)
        return verdict_on(conditions, held.sequence, state, opted_out=opted_out, blocks=not held.goes_last)

    async def _opted_out(self, state: State, since: int | None) -> bool:
        """So has someone who is being erased."""
        request = ListContactsRequest(workspace=state.workspace, contact_ids=[state.contact_id or ""])
        if not (found := (await self.peers.crm.ListContacts(request, timeout=_CRM_SECONDS)).contacts):
            return True
        if since is None or not found[0].opted_out:
            return found[0].opted_out
        try:
            page = await self.feed.page(CRM, state.workspace, since, MAX_SIZE, [found[0].id])
        except FailedPrecondition:  # Retention has deleted the events.
            return True
        # An event gets its position when it is first read, which may be long after its time.
        return any(one.type == "contact.opted_out" and one.create_time.ToMicroseconds() > since for one in page.events)
