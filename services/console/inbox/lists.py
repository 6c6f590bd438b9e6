"""Which conversations the inbox lists: a view of the queue, or what a search finds."""

import asyncio
from dataclasses import dataclass, field

from repasse.v1 import router_pb2 as pb
from repasse.v1.crm_pb2 import ListContactsRequest

from ...runtime import errors
from ..endpoints import RequestContext

PARAMETERS = "view", "q", "page", "found", "paused", "unread", "address"
"""They say which list it is, and go along with every link."""
_MAX_MATCHES = 500


@dataclass
class Listing:
    conversations: list[pb.Conversation] = field(default_factory=list)
    next_page: str = ""
    is_partial: bool = False
    """Whether more contacts match than a search looks at."""


async def listing_for(context: RequestContext) -> Listing:
    request = pb.ListConversationsRequest(workspace=context.workspace, page_token=context.text("page"))
    if words := context.text("q").strip():
        return await _search(context, request, words)
    request.address = context.text("address").strip()
    request.paused_only, request.unread_only = bool(context.text("paused")), bool(context.text("unread"))
    view = context.text("view")
    if view == "mine" and context.person:
        return await _mine(context, request)
    request.waiting_only, request.unassigned_only = view in ("waiting", "unassigned"), view == "unassigned"
    return await _page(context, request)


async def _page(context: RequestContext, request: pb.ListConversationsRequest) -> Listing:
    try:
        page = await context.api.router.ListConversations(request)
    except errors.NotFound:
        return Listing()
    return Listing(list(page.conversations), page.next_page_token)


async def _mine(context: RequestContext, request: pb.ListConversationsRequest) -> Listing:
    """Those that wait come first, however long ago they wrote."""
    request.assignee = context.person
    waiting = pb.ListConversationsRequest()
    waiting.CopyFrom(request)
    waiting.waiting_only, waiting.page_token = True, ""
    first, listing = await asyncio.gather(_page(context, waiting), _page(context, request))
    on_top = {each.id for each in first.conversations}
    rest = [each for each in listing.conversations if each.id not in on_top]
    return Listing(rest if request.page_token else first.conversations + rest, listing.next_page)


async def _search(context: RequestContext, request: pb.ListConversationsRequest, words: str) -> Listing:
    asked = ListContactsRequest(workspace=context.workspace, query=words, page_size=_MAX_MATCHES)
    found = await context.api.crm.ListContacts(asked)
    if found.contacts:
        request.contact_ids.extend(contact.id for contact in found.contacts)
    else:
        # An address that is no phone number is found only whole.
        request.address = words
    listing = await _page(context, request)
    listing.is_partial = bool(found.next_page_token)
    return listing
