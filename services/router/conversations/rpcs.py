"""The RPCs that read conversations and their messages."""

from dataclasses import dataclass

from repasse.v1 import router_pb2 as pb
from repasse.v1.crm_pb2 import GetContactRequest, ListContactsRequest

from ...runtime.database import Database
from ...runtime.errors import InvalidArgument, NotFound
from ...runtime.fields import check_text
from ...runtime.paging import LARGEST_NUMBER, MAX_SIZE, cut_page, fitting, page_size, read_token
from ...runtime.rpc.peers import Peers
from ...team import limits
from ..teams import fill_from_version
from ..validation import check_count
from . import listing, messages
from . import storage as conversations
from .state import State
from .views import conversation, one_conversation


async def _contact_ids(peers: Peers, request: pb.ListConversationsRequest) -> list[str]:
    """With those of the contacts that were merged into them, which their conversations may still have."""
    workspace, named = request.workspace, set(request.contact_ids)
    if not request.address:
        asked = ListContactsRequest(workspace=workspace, contact_ids=named, page_size=MAX_SIZE)
        return [id_ for each in (await peers.crm.ListContacts(asked)).contacts for id_ in (each.id, *each.merged_ids)]
    try:
        contact = (await peers.crm.GetContact(GetContactRequest(workspace=workspace, address=request.address))).contact
    except NotFound as error:
        if error.reason == "CONTACT_NOT_FOUND":
            return []
        raise
    ids = [contact.id, *contact.merged_ids]
    return ids if not named or named.intersection(ids) else []


def _longest_wait(state: State) -> tuple[int, str]:
    return state.queued_at or 0, state.id


def _recency(state: State) -> tuple[int, str]:
    return state.last_message_at, state.id


@dataclass(frozen=True)
class ConversationRpcs:
    database: Database
    peers: Peers

    async def GetConversation(self, request: pb.GetConversationRequest) -> pb.GetConversationResponse:
        family = await conversations.named(self.database, request.workspace, request.conversation_id)
        return pb.GetConversationResponse(conversation=await one_conversation(self.peers, family))

    async def ListConversations(self, request: pb.ListConversationsRequest) -> pb.ListConversationsResponse:
        check_text("assignee", request.assignee, limits.NAME)
        check_count("contact_ids", request.contact_ids, MAX_SIZE)
        if request.assignee and request.unassigned_only:
            raise InvalidArgument.at("unassigned_only", "cannot go with `assignee`")
        only, size = listing.Filter.of(request), page_size(request.page_size)
        order, first = (_longest_wait, 0) if only.waiting else (_recency, LARGEST_NUMBER)
        start = read_token(request.page_token, (first, ""))
        if request.address or request.contact_ids:
            found = await conversations.of_contacts(
                self.database, request.workspace, await _contact_ids(self.peers, request)
            )
            states = sorted(filter(only.admits, found), key=order, reverse=not only.waiting)
            states = [state for state in states if (order(state) > start if only.waiting else order(state) < start)]
        else:
            states = await listing.page(self.database, request.workspace, only, start, size + 1)
        page, token = cut_page(states, size, order)
        shown = [conversation(state, whole=False) for state in page]
        await fill_from_version(self.peers.versions, request.workspace, shown)
        return pb.ListConversationsResponse(conversations=shown, next_page_token=token)

    async def ListMessages(self, request: pb.ListMessagesRequest) -> pb.ListMessagesResponse:
        size = page_size(request.page_size)
        start = read_token(request.page_token, (LARGEST_NUMBER if request.newest_first else 0, 0))
        states = await conversations.named(self.database, request.workspace, request.conversation_id)
        found = await messages.page(self.database, states, start, size + 1, newest_first=request.newest_first)
        size = fitting([message for _, message in found[:size]])
        page, token = cut_page(found, size, lambda item: item[0])
        return pb.ListMessagesResponse(messages=[message for _, message in page], next_page_token=token)
