"""The RPCs of `CrmService`."""

from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from repasse.v1 import crm_pb2 as pb

from ...runtime.errors import InvalidArgument, NotFound
from ...runtime.fields import check_text
from ...team import limits
from ..rules.addresses import identity_of
from ..rules.funnels import KnownFunnel
from ..rules.tags import Tags
from ..storage import contacts, deals, identities, moves, notes, tags, transactions, undo
from ..storage.contacts import Who
from ..storage.field_keys import use_latest_keys
from .actors import actor_of
from .sales import SalesRpcs


class _NamesContact(Protocol):
    workspace: str
    address: str
    contact_id: str


class Rpcs(SalesRpcs):
    """Most first follow the current version, which decides how stages are spelt, and refuses an unknown workspace."""

    async def CreateContact(self, request: pb.CreateContactRequest) -> pb.CreateContactResponse:
        check_text("name", request.name, limits.NAME)
        identity = identity_of(request.address, (await self._funnels.file(request.workspace)).default_region)
        contact = await transactions.create(self._database, request.workspace, [identity], request.name)
        return pb.CreateContactResponse(contact=contact)

    async def GetContact(self, request: pb.GetContactRequest) -> pb.GetContactResponse:
        await self._funnels.follow_current(request.workspace)
        return pb.GetContactResponse(contact=await contacts.read(self._database, await self._who(request)))

    async def ListContacts(self, request: pb.ListContactsRequest) -> pb.ListContactsResponse:
        check_text("query", request.query, limits.NAME)
        return await contacts.page(
            self._database, request, (await self._funnels.file(request.workspace)).default_region
        )

    async def UpdateContact(self, request: pb.UpdateContactRequest) -> pb.UpdateContactResponse:
        who = await self._who(request)
        file = await self._funnels.file(request.workspace)
        use_latest_keys(request.contact.fields)
        return pb.UpdateContactResponse(contact=await transactions.update(self._database, who, request, file))

    async def AddAddress(self, request: pb.AddAddressRequest) -> pb.AddAddressResponse:
        who = Who.by_id(request.workspace, request.contact_id)
        identity = identity_of(request.address, (await self._funnels.file(request.workspace)).default_region)
        return pb.AddAddressResponse(contact=await transactions.add_address(self._database, who, identity))

    async def AddTag(self, request: pb.AddTagRequest) -> pb.AddTagResponse:
        return pb.AddTagResponse(contact=await self._retag(request, lambda own: own.add(request.tag)))

    async def RemoveTag(self, request: pb.RemoveTagRequest) -> pb.RemoveTagResponse:
        return pb.RemoveTagResponse(contact=await self._retag(request, lambda own: own.remove(request.tag)))

    async def ListTags(self, request: pb.ListTagsRequest) -> pb.ListTagsResponse:
        await self._funnels.follow_current(request.workspace)
        return await tags.page(self._database, request.workspace, request.page_token, request.page_size)

    async def AddNote(self, request: pb.AddNoteRequest) -> pb.AddNoteResponse:
        return await transactions.add_note(self._database, await self._who(request), request, actor_of(request.author))

    async def UpdateNote(self, request: pb.UpdateNoteRequest) -> pb.UpdateNoteResponse:
        await self._funnels.follow_current(request.workspace)
        return pb.UpdateNoteResponse(
            note=await transactions.edit_note(self._database, request, actor_of(request.author))
        )

    async def DeleteNote(self, request: pb.DeleteNoteRequest) -> pb.DeleteNoteResponse:
        await self._funnels.follow_current(request.workspace)
        with suppress(NotFound):
            await transactions.delete_note(self._database, request)
        return pb.DeleteNoteResponse()

    async def ListNotes(self, request: pb.ListNotesRequest) -> pb.ListNotesResponse:
        contact = await contacts.find(self._database, await self._who(request))
        return await notes.page(self._database, contact["id"], request.page_token, request.page_size)

    async def GetFunnel(self, request: pb.GetFunnelRequest) -> pb.GetFunnelResponse:
        check_text("name", request.name, limits.NAME, required=True)
        funnel = await self._funnels.current(request.workspace, request.name, fresh=True)
        return pb.GetFunnelResponse(funnel=funnel.to_message())

    async def ListFunnels(self, request: pb.ListFunnelsRequest) -> pb.ListFunnelsResponse:
        return pb.ListFunnelsResponse(funnels=map(KnownFunnel.to_message, await self._funnels.all(request.workspace)))

    async def ListDeals(self, request: pb.ListDealsRequest) -> pb.ListDealsResponse:
        funnel = await self._funnel(request.workspace, request.funnel, request.stage)
        return await deals.page(self._database, funnel, request)

    async def CountDeals(self, request: pb.CountDealsRequest) -> pb.CountDealsResponse:
        return await deals.count(self._database, await self._funnel(request.workspace, request.funnel), request.tag)

    async def MoveDeal(self, request: pb.MoveDealRequest) -> pb.MoveDealResponse:
        actor, name = actor_of(request.author), request.funnel
        if request.deal_id and request.new_deal:
            raise InvalidArgument.at("new_deal", "cannot go with `deal_id`")
        if request.deal_id:
            check_text("deal_id", request.deal_id, limits.ADDRESS)
            deal = await deals.find(self._database, request.workspace, request.deal_id)
            name = name or deal.funnel
            if not (request.address or request.contact_id):
                request.contact_id = deal.contact_id
        who = await self._who(request)
        check_text("from_stage", request.from_stage, limits.NAME)
        funnel = await self._funnel(request.workspace, name, request.stage)
        return await transactions.move(
            self._database, who, request, funnel, actor, await self._funnels.file(who.workspace)
        )

    async def UndoDealMove(self, request: pb.UndoDealMoveRequest) -> pb.UndoDealMoveResponse:
        check_text("deal_id", request.deal_id, limits.ADDRESS, required=True)
        check_text("from_stage", request.from_stage, limits.NAME)
        if repeated := await undo.receipt_of(request).answer(self._database, pb.UndoDealMoveResponse):
            return repeated
        deal = await deals.find(self._database, request.workspace, request.deal_id)
        funnel = await self._funnel(request.workspace, deal.funnel)
        return await undo.undo_move(self._database, request, deal, funnel, actor_of(request.author))

    async def ListDealMoves(self, request: pb.ListDealMovesRequest) -> pb.ListDealMovesResponse:
        await self._funnels.follow_current(request.workspace)
        contact_id = ""
        if request.contact_id:
            contact_id = (await contacts.find(self._database, Who.by_id(request.workspace, request.contact_id)))["id"]
        return await moves.page(self._database, request.workspace, contact_id, request.cursor, request.page_size)

    async def _who(self, request: _NamesContact) -> Who:
        if request.contact_id:
            return Who.by_id(request.workspace, request.contact_id)
        if not request.address:
            raise InvalidArgument.at("address", "give the contact's address or contact_id")
        region = (await self._funnels.file(request.workspace)).default_region
        return await identities.named(self._database, request.workspace, request.address, region)

    async def _retag(self, request: pb.AddTagRequest | pb.RemoveTagRequest, edit: Callable[[Tags], None]) -> pb.Contact:
        who = await self._who(request)
        await self._funnels.follow_current(request.workspace)
        return await transactions.retag(self._database, who, edit)
