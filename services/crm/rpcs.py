"""The RPCs of `CrmService`."""

from collections.abc import Callable

from repasse.v1 import crm_pb2 as pb

from ..runtime.database import Database
from ..runtime.errors import Aborted, FailedPrecondition
from ..runtime.fields import check_text
from ..team import limits
from . import contacts, deals, details, identities, moves, notes, tags
from .contacts import Who
from .deals import Mover
from .funnels import Funnels, StoredFunnel
from .names import key_of
from .receipts import Receipt
from .tags import Tagger


class Rpcs:
    """Most first follow the current version, which decides how stages are spelt, and refuses an unknown workspace."""

    def __init__(self, database: Database, funnels: Funnels) -> None:
        self._database, self._funnels = database, funnels

    async def CreateContact(self, request: pb.CreateContactRequest) -> pb.CreateContactResponse:
        check_text("name", request.name, limits.NAME)
        addresses = identities.by_identity(request.address)
        await self._funnels.follow_current(request.workspace)
        contact_id = await identities.resolve(self._database, request.workspace, addresses, request.name)
        contact = await contacts.read(self._database, Who.by_id(request.workspace, contact_id))
        return pb.CreateContactResponse(contact=contact)

    async def GetContact(self, request: pb.GetContactRequest) -> pb.GetContactResponse:
        await self._funnels.follow_current(request.workspace)
        return pb.GetContactResponse(contact=await contacts.read(self._database, Who.named_in(request)))

    async def ListContacts(self, request: pb.ListContactsRequest) -> pb.ListContactsResponse:
        await self._funnels.follow_current(request.workspace)
        return await contacts.page(self._database, request)

    async def UpdateContact(self, request: pb.UpdateContactRequest) -> pb.UpdateContactResponse:
        who = Who.named_in(request)
        await self._funnels.follow_current(request.workspace)
        async with self._database.transaction() as transaction:
            row = await contacts.lock(transaction, who)
            if request.contact.etag not in ("", details.etag_of(row)):
                raise Aborted("the contact changed since it was read; read it again", reason="ETAG_MISMATCH")
            await details.save(
                transaction, details.edit(details.of_row(row), request.contact, request.update_mask.paths)
            )
            return pb.UpdateContactResponse(contact=await contacts.read(transaction, who))

    async def AddTag(self, request: pb.AddTagRequest) -> pb.AddTagResponse:
        return pb.AddTagResponse(contact=await self._retag(request, Tagger.add))

    async def RemoveTag(self, request: pb.RemoveTagRequest) -> pb.RemoveTagResponse:
        return pb.RemoveTagResponse(contact=await self._retag(request, Tagger.remove))

    async def ListTags(self, request: pb.ListTagsRequest) -> pb.ListTagsResponse:
        await self._funnels.follow_current(request.workspace)
        return await tags.page(self._database, request.workspace, request.page_token, request.page_size)

    async def AddNote(self, request: pb.AddNoteRequest) -> pb.AddNoteResponse:
        who, actor = Who.named_in(request), _actor(request.author)
        receipt = Receipt.of_request(request.workspace, request.request_id, "note", request.text, request.author)
        async with self._database.transaction() as transaction:
            contact_id = (await contacts.lock(transaction, who))["id"]
            if repeated := await receipt.find(transaction, contact_id, pb.AddNoteResponse):
                return repeated
            response = pb.AddNoteResponse(note=await notes.add(transaction, contact_id, request.text, actor))
            await receipt.keep(transaction, contact_id, response)
            return response

    async def ListNotes(self, request: pb.ListNotesRequest) -> pb.ListNotesResponse:
        contact = await contacts.find(self._database, Who.named_in(request))
        return await notes.page(self._database, contact["id"], request.page_token, request.page_size)

    async def GetFunnel(self, request: pb.GetFunnelRequest) -> pb.GetFunnelResponse:
        check_text("name", request.name, limits.NAME, required=True)
        funnel = await self._funnels.current(request.workspace, request.name, fresh=True)
        return pb.GetFunnelResponse(funnel=funnel.to_message())

    async def ListFunnels(self, request: pb.ListFunnelsRequest) -> pb.ListFunnelsResponse:
        return pb.ListFunnelsResponse(funnels=map(StoredFunnel.to_message, await self._funnels.all(request.workspace)))

    async def ListDeals(self, request: pb.ListDealsRequest) -> pb.ListDealsResponse:
        funnel = await self._funnel(request.workspace, request.funnel, request.stage)
        return await deals.page(self._database, funnel, request.stage, request.page_token, request.page_size)

    async def CountDeals(self, request: pb.CountDealsRequest) -> pb.CountDealsResponse:
        return await deals.count(self._database, await self._funnel(request.workspace, request.funnel))

    async def MoveDeal(self, request: pb.MoveDealRequest) -> pb.MoveDealResponse:
        who, actor = Who.named_in(request), _actor(request.author)
        check_text("from_stage", request.from_stage, limits.NAME)
        funnel = await self._funnel(request.workspace, request.funnel, request.stage)
        stage, origin = funnel.stage(request.stage), key_of(request.from_stage)
        change = ("move", funnel.key, stage["key"], origin, request.author)
        receipt = Receipt.of_request(request.workspace, request.request_id, *change)
        async with self._database.transaction() as transaction:
            contact_id = (await contacts.lock(transaction, who))["id"]
            if repeated := await receipt.find(transaction, contact_id, pb.MoveDealResponse):
                return repeated
            mover = await Mover.load(transaction, contact_id, funnel)
            if origin and origin != key_of(mover.deal.stage):
                where = f"is in {mover.deal.stage!r}" if mover.deal.id else "does not exist"
                raise FailedPrecondition(
                    f"the deal {where}, so it did not move from {request.from_stage!r}", reason="STAGE_CHANGED"
                )
            await mover.move(stage, actor)
            response = pb.MoveDealResponse(deal=mover.deal)
            await receipt.keep(transaction, contact_id, response)
            await mover.record()
            return response

    async def ListDealMoves(self, request: pb.ListDealMovesRequest) -> pb.ListDealMovesResponse:
        await self._funnels.follow_current(request.workspace)
        contact_id = ""
        if request.contact_id:
            contact_id = (await contacts.find(self._database, Who.by_id(request.workspace, request.contact_id)))["id"]
        return await moves.page(self._database, request.workspace, contact_id, request.cursor, request.page_size)

    async def _funnel(self, workspace: str, name: str, stage: str = "") -> StoredFunnel:
        check_text("funnel", name, limits.NAME, required=True)
        check_text("stage", stage, limits.NAME)
        return await self._funnels.current(workspace, name, stage=stage)

    async def _retag(
        self, request: pb.AddTagRequest | pb.RemoveTagRequest, edit: Callable[[Tagger, str], None]
    ) -> pb.Contact:
        who = Who.named_in(request)
        await self._funnels.follow_current(request.workspace)
        async with self._database.transaction() as transaction:
            tagger = await Tagger.load(transaction, request.workspace, (await contacts.lock(transaction, who))["id"])
            edit(tagger, request.tag)
            await tagger.save()
            return await contacts.read(transaction, who)


def _actor(author: str) -> pb.Actor:
    check_text("author", author, limits.NAME)
    return pb.Actor(kind=pb.ACTOR_KIND_API, name=author)
