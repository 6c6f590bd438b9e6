"""The inbox's one page. An event asks for some of its live regions, and only their calls are made."""

import asyncio
from dataclasses import replace
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response

from repasse.v1 import router_pb2 as pb
from repasse.v1.config_pb2 import ListPeopleRequest
from repasse.v1.crm_pb2 import Contact, ListNotesRequest, Note
from repasse.v1.flags_pb2 import FLAG_KIND_REPLY, Flag, ListFlagsRequest
from repasse.v1.turn_pb2 import Turn

from ...client import pages
from ...runtime import errors
from ..badges import Badges
from ..contacts.details import details_of
from ..endpoints import RequestContext, get, go
from ..formats import now_in
from ..people import contacts_by_id
from ..rendering import url
from . import media, search, seen, window
from .history import History, conversation_in, history_for, is_unanswered, last_reply, latest_messages, showing
from .lists import PARAMETERS, Listing, listing_for

_NOTES = 3


async def show_conversation(context: RequestContext) -> Response:
    """Someone whose conversation is erased under them keeps their list."""
    try:
        return await show(context)
    except errors.NotFound as error:
        if error.reason != "CONVERSATION_NOT_FOUND" or not context.wants():
            raise
        the_list = Request({**context.request.scope, "path": "/inbox", "path_params": {}})
        return await show(replace(context, request=the_list), error)


async def show(context: RequestContext, error: errors.RepasseError | None = None) -> Response:
    view = {name: context.text(name) for name in PARAMETERS}
    if (message := context.text("message")) and _shows(context):
        place = view | await showing(context, message)
        return go(f"{url('inbox', context.text('conversation'), **place)}#{quote(message)}")
    (listing, found, _), (conversation, (history, latest), flags), (turn, colleagues) = await asyncio.gather(
        asyncio.gather(_listing(context), _found(context), _count(context)),
        asyncio.gather(_conversation(context), _messages(context), _flags(context)),
        asyncio.gather(_turn(context), _colleagues(context)),
    )
    named = [conversation] if conversation and context.wants("state", "standing", "window") else []
    listed = [each.contact_id for each in listing.conversations + named] + [each.contact_id for each in found.results]
    people, notes, badges = await asyncio.gather(
        contacts_by_id(context, listed),
        _notes(context, conversation),
        _badges(context, conversation),
    )
    return context.page(
        "inbox/inbox.html",
        error,
        view=view,
        listing=listing,
        found=found,
        excerpt=search.excerpt,
        people=people,
        conversation=conversation,
        contact=conversation and people.get(conversation.contact_id, Contact(id=conversation.contact_id)),
        details_of=details_of,
        seen=conversation and seen.packed(conversation),
        window=window,
        history=history,
        is_unanswered=is_unanswered(latest),
        last_reply=last_reply(latest),
        flags=flags,
        turn=turn,
        notes=notes,
        colleagues=colleagues,
        badges=badges,
        now=now_in(context.outline),
        max_files=media.MAX_FILES,
        max_megabytes=media.MAX_MEGABYTES,
    )


def _shows(context: RequestContext, *regions: str) -> bool:
    """Whether a conversation is open, and one of these regions of it is asked for."""
    return bool(context.text("conversation")) and context.wants(*regions)


async def _count(context: RequestContext) -> None:
    """A whole page has the count already, for its top bar."""
    if context.wants("views") and not context.wants():
        await context.count_queue()


async def _listing(context: RequestContext) -> Listing:
    return await listing_for(context) if context.wants("conversations") else Listing()


async def _found(context: RequestContext) -> pb.SearchMessagesResponse:
    return await search.found_messages(context) if context.wants("conversations") else pb.SearchMessagesResponse()


async def _conversation(context: RequestContext) -> pb.Conversation | None:
    if not _shows(context, "state", "messages", "pending", "window", "send", "standing", "summary", "care"):
        return None
    return await conversation_in(context)


async def _messages(context: RequestContext) -> tuple[History, list[pb.Message]]:
    history = await history_for(context) if _shows(context, "messages") else History()
    if history.latest is None and _shows(context, "state", "send", "pending", "window"):
        return history, await latest_messages(context)
    return history, history.latest or []


async def _flags(context: RequestContext) -> list[Flag]:
    if not _shows(context, "messages"):
        return []
    request = ListFlagsRequest(
        workspace=context.workspace, conversation_id=context.text("conversation"), kind=FLAG_KIND_REPLY, page_size=100
    )
    return list((await context.api.router.ListFlags(request)).flags)


async def _turn(context: RequestContext) -> Turn | None:
    if not (context.text("turn") and _shows(context)):
        return None
    request = pb.GetTurnRequest(workspace=context.workspace, id=context.text("turn"))
    return (await context.api.router.GetTurn(request)).turn


async def _colleagues(context: RequestContext) -> list[str]:
    if not _shows(context, "care"):
        return []
    return list((await context.api.config.ListPeople(ListPeopleRequest(workspace=context.workspace))).names)


async def _notes(context: RequestContext, conversation: pb.Conversation | None) -> list[Note]:
    """The latest first."""
    if not (conversation and context.wants("standing")):
        return []
    request = ListNotesRequest(workspace=context.workspace, contact_id=conversation.contact_id, page_size=500)
    try:
        notes = [note async for page in pages(context.api.crm.ListNotes, request) for note in page.notes]
    except errors.NotFound:
        return []
    return notes[::-1][:_NOTES]


async def _badges(context: RequestContext, conversation: pb.Conversation | None) -> Badges | None:
    return Badges(await context.team(), conversation.agent_id) if conversation and context.wants("messages") else None


ROUTES = [get("/inbox", show), get("/inbox/{conversation}", show_conversation)]
