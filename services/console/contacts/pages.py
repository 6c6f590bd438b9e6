"""A contact's page: deals, stage history, tags, notes and conversations."""

import asyncio

from starlette.responses import Response

from repasse.v1 import crm_pb2 as pb
from repasse.v1.router_pb2 import Conversation, ListConversationsRequest

from ...client import pages
from ..endpoints import RequestContext, get

_PAGE_SIZE = 500


async def show(context: RequestContext) -> Response:
    request = pb.GetContactRequest(workspace=context.workspace, contact_id=context.text("contact"))
    contact = (await context.api.crm.GetContact(request)).contact
    funnels, moves, notes, conversations = await asyncio.gather(
        context.api.crm.ListFunnels(pb.ListFunnelsRequest(workspace=context.workspace)),
        _moves(context, contact),
        _notes(context, contact),
        _conversations(context, contact),
    )
    return context.page(
        "contacts/contact.html",
        contact=contact,
        funnels={funnel.name: funnel for funnel in funnels.funnels},
        moves=moves,
        notes=notes,
        conversations=conversations,
    )


async def _moves(context: RequestContext, contact: pb.Contact) -> list[pb.DealMove]:
    request = pb.ListDealMovesRequest(workspace=context.workspace, contact_id=contact.id, page_size=_PAGE_SIZE)
    moves: list[pb.DealMove] = []
    while (page := await context.api.crm.ListDealMoves(request)).moves:
        moves += page.moves
        request.cursor = page.cursor
    return moves


async def _notes(context: RequestContext, contact: pb.Contact) -> list[pb.Note]:
    request = pb.ListNotesRequest(workspace=context.workspace, contact_id=contact.id, page_size=_PAGE_SIZE)
    return [note async for page in pages(context.api.crm.ListNotes, request) for note in page.notes]


async def _conversations(context: RequestContext, contact: pb.Contact) -> list[Conversation]:
    request = ListConversationsRequest(workspace=context.workspace, address=contact.addresses[0])
    return list((await context.api.router.ListConversations(request)).conversations)


ROUTES = [get("/contacts/{contact}", show)]
