"""The RPCs of `CrmInternalService`."""

from contextlib import suppress

from repasse.internal.v1 import crm_pb2 as pb

from ...runtime.database import Database
from ...runtime.errors import NotFound
from ...runtime.fields import check_text
from ...team import limits
from ..rules import changes
from ..rules.addresses import by_identity
from ..storage import records, transactions
from ..storage.contacts import Who
from ..storage.funnels import Funnels


class InternalRpcs:
    def __init__(self, database: Database, funnels: Funnels) -> None:
        self._database, self._funnels = database, funnels

    async def ResolveContact(self, request: pb.ResolveContactRequest) -> pb.ResolveContactResponse:
        check_text("name", request.name, limits.NAME)
        addresses = by_identity(request.address, request.aliases)
        if request.funnel:
            await self._funnels.follow(request.workspace, request.version)
        record = await records.by_identities(self._database, request.workspace, addresses, request.funnel)
        if record is None or (request.name.strip() and not record.name) or (request.funnel and not record.stage):
            record = await transactions.resolve(self._database, request, addresses)
        return pb.ResolveContactResponse(record=record)

    async def GetStanding(self, request: pb.GetStandingRequest) -> pb.GetStandingResponse:
        if request.funnel:
            await self._funnels.follow(request.workspace, request.version)
        record = await records.by_id(self._database, request.workspace, request.contact_id, request.funnel)
        if request.funnel and not record.stage:
            record = await transactions.open_deal(self._database, request)
        return pb.GetStandingResponse(record=record)

    async def ApplyChanges(self, request: pb.ApplyChangesRequest) -> pb.ApplyChangesResponse:
        if changes.reads_deal(request):
            await self._funnels.follow(request.workspace, request.version)
        return await transactions.apply(self._database, request)

    async def DeleteContact(self, request: pb.DeleteContactRequest) -> pb.DeleteContactResponse:
        with suppress(NotFound):
            await transactions.erase(self._database, Who.by_id(request.workspace, request.contact_id))
        return pb.DeleteContactResponse()
