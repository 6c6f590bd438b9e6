"""The RPCs of `CrmInternalService`."""

from contextlib import suppress

from repasse.internal.v1 import crm_pb2 as pb
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime.database import Database
from ...runtime.errors import NotFound
from ...runtime.events.reading import Reader
from ...runtime.fields import check_text
from ...runtime.versions import Versions
from ...team import limits
from ..rules import changes
from ..rules.addresses import identities_of, identity_of
from ..storage import identities, outcomes, records, transactions
from ..storage.contacts import Who
from ..storage.funnels import Funnels
from ..storage.ownership import OWNERSHIP
from ..storage.usual_tags import UsualTags

_AWAIT_SECONDS = 5


class InternalRpcs:
    def __init__(
        self, database: Database, funnels: Funnels, usual_tags: UsualTags, events: Reader, versions: Versions
    ) -> None:
        self._events, self._versions = events, versions
        self._database, self._funnels, self._usual_tags = database, funnels, usual_tags

    async def ResolveContact(self, request: pb.ResolveContactRequest) -> pb.ResolveContactResponse:
        check_text("name", request.name, limits.NAME)
        if request.funnel:
            await self._funnels.follow(request.workspace, request.version)
        file = await self._funnels.file(request.workspace, request.version)
        wanted = identities_of(request.address, request.aliases, file.default_region)
        record = await records.by_identities(self._database, request.workspace, wanted, request.funnel)
        if record is None or _adds_to(record, request):
            record = await transactions.resolve(self._database, request, wanted)
        record.usual_tags.extend(await self._usual_tags.of(request.workspace, request.version))
        return pb.ResolveContactResponse(record=record)

    async def GetContactRecord(self, request: pb.GetContactRecordRequest) -> pb.GetContactRecordResponse:
        if request.funnel:
            await self._funnels.follow(request.workspace, request.version)
        file = await self._file_of(request)
        record = await records.by_id(self._database, request.workspace, request.contact_id, request.funnel)
        if request.funnel and record.deal.id in ("", request.succeeds_deal_id):
            record = await transactions.open_deal(self._database, request, file)
        record.usual_tags.extend(await self._usual_tags.of(request.workspace, request.version))
        return pb.GetContactRecordResponse(record=record)

    async def BatchGetContactRecords(
        self, request: pb.BatchGetContactRecordsRequest
    ) -> pb.BatchGetContactRecordsResponse:
        if request.funnel:
            await self._funnels.follow(request.workspace, request.version)
        await self._funnels.file(request.workspace, request.version)  # It says how fields are named.
        found = await records.by_ids(self._database, request.workspace, request.contact_ids, request.funnel)
        usual_tags = await self._usual_tags.of(request.workspace, request.version)
        for record in found:
            record.usual_tags.extend(usual_tags)
        return pb.BatchGetContactRecordsResponse(records=[one for one in found if one.deal.id or not request.funnel])

    async def ApplyChanges(self, request: pb.ApplyChangesRequest) -> pb.ApplyChangesResponse:
        if changes.reads_deal(request):
            await self._funnels.follow(request.workspace, request.version)
        response = await transactions.apply(self._database, request, await self._file_of(request))
        response.record.usual_tags.extend(await self._usual_tags.of(request.workspace, request.version))
        return response

    async def DeleteContact(self, request: pb.DeleteContactRequest) -> pb.DeleteContactResponse:
        with suppress(NotFound):
            await transactions.erase(self._database, Who.by_id(request.workspace, request.contact_id))
        await self._database.overwrite_deleted()
        return pb.DeleteContactResponse()

    async def PurgeContacts(self, request: pb.PurgeContactsRequest) -> pb.PurgeContactsResponse:
        is_gone = await self._versions.is_gone(request.workspace)
        found = is_gone and await OWNERSHIP.purge(self._database, request.workspace)
        await self._database.overwrite_deleted()
        return pb.PurgeContactsResponse(found=found)

    async def ReleaseAddress(self, request: pb.ReleaseAddressRequest) -> pb.ReleaseAddressResponse:
        identity = identity_of(request.address, (await self._funnels.file(request.workspace)).default_region)
        released = await identities.release(self._database, request.workspace, identity, request.contact_id)
        return pb.ReleaseAddressResponse(is_the_last=not released)

    async def GetOutcomes(self, request: pb.GetOutcomesRequest) -> pb.GetOutcomesResponse:
        found = await outcomes.of_contacts(self._database, request.workspace, request.contact_ids)
        return pb.GetOutcomesResponse(contacts=found)

    async def ReadEvents(self, request: pb.ReadEventsRequest) -> pb.ReadEventsResponse:
        page = await self._events.read(request.workspace, request.after, request.limit, request.contact_ids)
        return pb.ReadEventsResponse(page=page)

    async def AwaitEvents(self, request: pb.AwaitEventsRequest) -> pb.AwaitEventsResponse:
        return pb.AwaitEventsResponse(heads=await self._events.numbering.heads_after(request.after, _AWAIT_SECONDS))

    async def _file_of(self, request: pb.GetContactRecordRequest | pb.ApplyChangesRequest) -> WorkspaceFile:
        """An opt-out names no version, and does not wait for config."""
        return await self._funnels.file(request.workspace, request.version) if request.version else WorkspaceFile()


def _adds_to(record: pb.ContactRecord, request: pb.ResolveContactRequest) -> bool:
    return bool(
        (request.name.strip() and not record.name)
        or (request.funnel and not record.deal.stage)
        or (request.opt_out and not record.opted_out)
        or (request.source.ByteSize() and not record.HasField("source"))
    )
