"""`ExportContact` and `EraseContact`, and the router's part in `DeleteWorkspace`."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from repasse.internal.v1.crm_pb2 import DeleteContactRequest
from repasse.internal.v1.router_service_pb2 import PurgeConversationsRequest, PurgeConversationsResponse
from repasse.v1 import router_pb2 as pb
from repasse.v1.crm_pb2 import Contact, GetContactRequest

from ...runtime.database import Database
from ...runtime.errors import NotFound
from ...runtime.rpc.peers import Peers
from ...runtime.workspaces import sandbox_of
from ..events.feed import Feed
from ..media.files import Files
from ..turns.leases import Leases
from . import erasure, ownership
from . import export as personal_data


async def _erase_everywhere(
    database: Database, peers: Peers, files: Files, workspace: str, contact: Contact
) -> list[str]:
    """The CRM goes last because it alone knows whose an address is: until then, a repeat finds the contact again."""
    contact_ids = [contact.id, *contact.merged_ids]
    erased = await erasure.clear(database, workspace, contact_ids)
    await files.delete_erased(workspace)
    await peers.crm_internal.DeleteContact(DeleteContactRequest(workspace=workspace, contact_id=contact.id))
    # A message may have started a conversation in between.
    return erased + await erasure.clear(database, workspace, contact_ids)


@dataclass(frozen=True)
class PrivacyRpcs:
    database: Database
    peers: Peers
    files: Files
    feed: Feed
    leases: Leases

    async def ExportContact(self, request: pb.ExportContactRequest) -> AsyncIterator[pb.ExportContactResponse]:
        contact = await self._contact(request)
        async for record in personal_data.export(self.database, self.peers, self.files, request.workspace, contact):
            yield record
        if request.include_events:
            async for record in personal_data.export_events(self.feed, request.workspace, contact):
                yield record

    async def EraseContact(self, request: pb.EraseContactRequest) -> pb.EraseContactResponse:
        contact = await self._contact_if_any(request)
        # The twin goes first, because only the real contact has all the addresses.
        twin = sandbox_of(request.workspace)
        addresses = [*(contact.addresses if contact else ()), request.address] if twin != request.workspace else []
        erased = [await self._erase(pb.EraseContactRequest(workspace=twin, address=each)) for each in addresses if each]
        erased.append(await self._erase(request))
        # An earlier try may have got as far as this.
        await self.files.delete_erased(request.workspace)
        await self.database.overwrite_deleted()
        return pb.EraseContactResponse(erased=any(erased))

    async def PurgeConversations(self, request: PurgeConversationsRequest) -> PurgeConversationsResponse:
        is_gone = await self.peers.versions.is_gone(request.workspace)
        found = is_gone and await ownership.purge(self.database, self.files, request.workspace)
        await self.database.overwrite_deleted()
        return PurgeConversationsResponse(found=found)

    async def _erase(self, request: pb.EraseContactRequest) -> bool:
        if contact := await self._contact_if_any(request):
            for id_ in await _erase_everywhere(self.database, self.peers, self.files, request.workspace, contact):
                self.leases.fence_moved(id_)
        return contact is not None

    async def _contact_if_any(self, request: pb.EraseContactRequest) -> Contact | None:
        try:
            return await self._contact(request)
        except NotFound as error:
            if error.reason != "CONTACT_NOT_FOUND":
                raise
            return None

    async def _contact(self, request: pb.ExportContactRequest | pb.EraseContactRequest) -> Contact:
        who = {name: getattr(request, name)} if (name := request.WhichOneof("who")) else {}
        return (await self.peers.crm.GetContact(GetContactRequest(workspace=request.workspace, **who))).contact
