"""The changes to a contact that their conversations must follow. The CRM goes first, so a repeat finishes either."""

from contextlib import suppress
from dataclasses import dataclass

from repasse.internal.v1.crm_pb2 import ReleaseAddressRequest, ResolveContactRequest
from repasse.v1 import router_pb2 as pb
from repasse.v1.crm_pb2 import Contact, GetContactRequest

from ...runtime.database import Database
from ...runtime.errors import FailedPrecondition, NotFound
from ...runtime.fields import check_text
from ...runtime.rpc.peers import Peers
from ...team import limits
from ...team.phones import looks_like_a_number
from ..deliveries import reports
from ..deliveries import storage as deliveries
from . import storage as conversations
from .changes import Change
from .merging import merge

_REMOVED = "its address was taken from the contact before it was sent"


@dataclass(frozen=True)
class ContactRpcs:
    database: Database
    peers: Peers

    async def MergeContacts(self, request: pb.MergeContactsRequest) -> pb.MergeContactsResponse:
        workspace = request.workspace
        check_text("other_contact_id", request.other_contact_id, limits.ADDRESS, required=True)
        one, other = [await self._contact(workspace, id_) for id_ in (request.contact_id, request.other_contact_id)]
        await self.peers.crm_internal.ResolveContact(
            ResolveContactRequest(
                workspace=workspace, address=one.addresses[0], aliases=other.addresses[:1], only_merges=True
            )
        )
        contact = await self._contact(workspace, one.id)
        await merge(self.database, workspace, [contact.id, *contact.merged_ids])
        return pb.MergeContactsResponse(contact=contact)

    async def RemoveAddress(self, request: pb.RemoveAddressRequest) -> pb.RemoveAddressResponse:
        workspace, contact = request.workspace, await self._contact(request.workspace, request.contact_id)
        release = ReleaseAddressRequest(workspace=workspace, address=request.address, contact_id=contact.id)
        if (await self.peers.crm_internal.ReleaseAddress(release)).is_the_last:
            raise FailedPrecondition("address: is the contact's only one; add another first", reason="LAST_ADDRESS")
        contact = await self._contact(workspace, contact.id)
        ids = [contact.id, *contact.merged_ids]
        states = await conversations.of_contacts(self.database, workspace, ids)
        gone = await self._not_theirs(workspace, contact, {state.address for state in states})
        async with self.database.transaction() as transaction:
            for state in await conversations.of_contacts(transaction, workspace, ids, lock=True):
                if state.address in gone:
                    # The window was that address's, too.
                    change = Change(state)
                    change.state.address = max(contact.addresses, key=looks_like_a_number)
                    change.state.contact_sent_at = min(state.contact_sent_at, 1)
                    await change.write(transaction)
        waiting = [one for state in states for one in await deliveries.waiting(self.database, state.id)]
        gone = await self._not_theirs(workspace, contact, {one.address for one in waiting})
        if stale := [one.id for one in waiting if one.address in gone]:
            failed = [pb.DeliveryReport(id=id_, state=pb.DELIVERY_STATE_FAILED, detail=_REMOVED) for id_ in stale]
            await reports.record(self.database, workspace, failed, only_waiting=True)
        return pb.RemoveAddressResponse(contact=contact)

    async def _contact(self, workspace: str, id_: str) -> Contact:
        check_text("contact_id", id_, limits.ADDRESS, required=True)
        return (await self.peers.crm.GetContact(GetContactRequest(workspace=workspace, contact_id=id_))).contact

    async def _not_theirs(self, workspace: str, contact: Contact, addresses: set[str]) -> set[str]:
        return {one for one in addresses if one and await self._owner_of(workspace, one) != contact.id}

    async def _owner_of(self, workspace: str, address: str) -> str:
        with suppress(NotFound):
            return (await self.peers.crm.GetContact(GetContactRequest(workspace=workspace, address=address))).contact.id
        return ""
