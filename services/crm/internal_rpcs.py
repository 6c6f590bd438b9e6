"""The RPCs of `CrmInternalService`."""

from contextlib import suppress

from repasse.internal.v1 import crm_pb2 as pb

from ..runtime.database import Database
from ..runtime.errors import NotFound
from ..runtime.fields import check_text
from ..team import limits
from . import changes, contacts, identities, records
from .contacts import Who
from .deals import Mover
from .funnels import Funnels, funnel_not_found


class InternalRpcs:
    def __init__(self, database: Database, funnels: Funnels) -> None:
        self._database, self._funnels = database, funnels

    async def ResolveContact(self, request: pb.ResolveContactRequest) -> pb.ResolveContactResponse:
        check_text("name", request.name, limits.NAME)
        addresses = identities.by_identity(request.address, request.aliases)
        if request.funnel:
            await self._funnels.follow(request.workspace, request.version)
        record = await records.by_identities(self._database, request.workspace, addresses, request.funnel)
        while record is None or (request.name.strip() and not record.name) or (request.funnel and not record.stage):
            contact_id = await identities.resolve(self._database, request.workspace, addresses, request.name)
            try:
                return pb.ResolveContactResponse(record=await self._with_deal(request, contact_id))
            except NotFound as error:
                # Erased an instant after it was found: the message is then a new contact's first.
                if error.reason != "CONTACT_NOT_FOUND":
                    raise
        return pb.ResolveContactResponse(record=record)

    async def GetStanding(self, request: pb.GetStandingRequest) -> pb.GetStandingResponse:
        if request.funnel:
            await self._funnels.follow(request.workspace, request.version)
        record = await records.by_id(self._database, request.workspace, request.contact_id, request.funnel)
        if request.funnel and not record.stage:
            record = await self._with_deal(request, record.contact_id)
        return pb.GetStandingResponse(record=record)

    async def ApplyChanges(self, request: pb.ApplyChangesRequest) -> pb.ApplyChangesResponse:
        funnel = None
        reads_deal = request.only_if_unmoved or any(change.HasField("move_deal") for change in request.changes)
        if request.funnel and reads_deal:
            funnel = await self._funnels.in_version(request.workspace, request.funnel, request.version)
        async with self._database.transaction() as transaction:
            return await changes.apply(transaction, request, funnel)

    async def DeleteContact(self, request: pb.DeleteContactRequest) -> pb.DeleteContactResponse:
        with suppress(NotFound):
            async with self._database.transaction() as transaction:
                await contacts.erase(transaction, Who.by_id(request.workspace, request.contact_id))
        return pb.DeleteContactResponse()

    async def _with_deal(
        self, request: pb.ResolveContactRequest | pb.GetStandingRequest, contact_id: str
    ) -> pb.ContactRecord:
        """The contact's record, once it has a deal in the request's funnel, if that names one."""
        if request.funnel:
            funnel = await self._funnels.in_version(request.workspace, request.funnel, request.version)
            if funnel is None:
                raise funnel_not_found(request.funnel)
            async with self._database.transaction() as transaction:
                contact = await contacts.lock(transaction, Who.by_id(request.workspace, contact_id))
                mover = await Mover.load(transaction, contact["id"], funnel)
                await mover.open_first()
                await mover.record()
        return await records.by_id(self._database, request.workspace, contact_id, request.funnel)
