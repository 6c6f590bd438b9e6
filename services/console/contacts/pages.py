"""The list of contacts, and a contact's page: details, deals, stage history, tags, notes and conversations."""

import asyncio
from collections.abc import Mapping

from starlette.responses import Response

from repasse.v1 import crm_pb2 as pb
from repasse.v1.router_pb2 import Conversation, ListConversationsRequest

from ...client import pages
from ...runtime import errors
from ..endpoints import RequestContext, get
from ..rendering import url
from ..sales import Money, funnels_in_use, tags_in_use
from .details import details_of

_PAGE_SIZE = 500


async def show_all(context: RequestContext) -> Response:
    request = pb.ListContactsRequest(
        workspace=context.workspace,
        query=context.text("q").strip(),
        tag=context.text("tag"),
        page_token=context.text("page"),
    )
    found, tags = await asyncio.gather(context.api.crm.ListContacts(request), tags_in_use(context))
    return context.page("contacts/list.html", found=found, tags=tags)


async def show_new(context: RequestContext) -> Response:
    return context.page("contacts/new.html", fault="")


async def show(
    context: RequestContext, faults: Mapping[str, str] | None = None, error: errors.RepasseError | None = None
) -> Response:
    """`faults` are those of a save that was refused, by control."""
    contact = await contact_of(context)
    funnels, tags, moves, notes, conversations = await asyncio.gather(
        funnels_in_use(context),
        tags_in_use(context),
        _history(context, contact),
        _notes(context, contact),
        _conversations(context, contact),
    )
    return context.page(
        "contacts/contact.html",
        error,
        contact=contact,
        money=Money(context.outline),
        details=details_of(contact, context.outline),
        faults=faults or {},
        funnels=funnels,
        tags=tags,
        moves=moves,
        notes=notes,
        conversations=conversations,
    )


async def show_change(context: RequestContext, problem: str) -> Response:
    """Refuses an action with the contact's page, which shows what someone else has done."""
    await context.count_for_the_top_bar()
    return await show(context, error=errors.Aborted(problem, reason="CHANGED_MEANWHILE"))


def address_of_page(context: RequestContext) -> str:
    return url("contacts", context.text("contact"))


async def contact_of(context: RequestContext, parameter: str = "contact") -> pb.Contact:
    request = pb.GetContactRequest(workspace=context.workspace, contact_id=context.text(parameter))
    return (await context.api.crm.GetContact(request)).contact


async def _history(context: RequestContext, contact: pb.Contact) -> list[pb.DealMove]:
    return await moves_of(context, contact) if context.wants(f"history.{context.text('contact')}") else []


async def moves_of(context: RequestContext, contact: pb.Contact) -> list[pb.DealMove]:
    request = pb.ListDealMovesRequest(workspace=context.workspace, contact_id=contact.id, page_size=_PAGE_SIZE)
    moves: list[pb.DealMove] = []
    while (page := await context.api.crm.ListDealMoves(request)).moves:
        moves += page.moves
        request.cursor = page.cursor
    return moves


async def _notes(context: RequestContext, contact: pb.Contact) -> list[pb.Note]:
    if not context.wants(f"notes.{context.text('contact')}"):
        return []
    request = pb.ListNotesRequest(workspace=context.workspace, contact_id=contact.id, page_size=_PAGE_SIZE)
    return [note async for page in pages(context.api.crm.ListNotes, request) for note in page.notes]


async def _conversations(context: RequestContext, contact: pb.Contact) -> list[Conversation]:
    if not context.wants(f"conversations.{context.text('contact')}"):
        return []
    request = ListConversationsRequest(workspace=context.workspace, address=contact.addresses[0])
    return list((await context.api.router.ListConversations(request)).conversations)


ROUTES = [get("/contacts", show_all), get("/contacts/new", show_new), get("/contacts/{contact}", show)]
