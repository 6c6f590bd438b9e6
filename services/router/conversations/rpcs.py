"""Conversations, messages and turns as the API shows them."""

import json

from repasse.v1 import router_pb2 as pb
from repasse.v1.crm_pb2 import GetContactRequest, ListContactsRequest
from repasse.v1.turn_pb2 import TURN_STATUS_ERASED, Turn

from ...runtime.database import Database
from ...runtime.errors import InvalidArgument, NotFound
from ...runtime.fields import check_text
from ...runtime.paging import LARGEST_NUMBER, MAX_SIZE, cut_page, page_size, read_token
from ...runtime.rpc.peers import Peers
from ...runtime.times import SECOND, duration, timestamp
from ...team import limits
from .. import roles
from ..follow_ups import schedule
from ..replies.channels import window_end
from ..sandbox.clock import offset
from ..summaries import rules as summary_rules
from ..teams import clear_false_windows
from ..turns import storage as turns
from ..turns.waiters import outcome_of
from ..validation import check_count
from . import listing, messages
from . import storage as conversations
from .state import State

# Under the 4 MB that a gRPC client accepts by default.
_PAGE_BYTES = 3_000_000


def conversation(state: State, *merged: State, whole: bool = True) -> pb.Conversation:
    return pb.Conversation(
        id=state.id,
        agent_id=state.agent_id,
        channel=state.channel,
        connection=state.connection,
        window_end_time=window_end(state.channel, state.contact_sent_at),
        contact_id=state.contact_id or "",
        address=state.address,
        paused=state.paused,
        pause_reason=state.pause_reason,
        pending_messages=state.pending,
        preview=state.preview,
        last_message_time=timestamp(state.last_message_at) if state.last_message_at else None,
        follow_up_time=timestamp(state.follow_up_at) if state.follow_up_at else None,
        hand_over_reason=(state.paused and state.hand_over_reason) or "",
        paused_by=state.paused_by if state.paused else "",
        pause_key_id=state.pause_key_id if state.paused else "",
        assignee=state.assignee,
        waiting_since=timestamp(state.queued_at) if state.queued_at else None,
        waiting_reason=state.queue_reason,
        unread=state.unread,
        scheduled_follow_ups=schedule.waiting(state),
        variables=json.loads(state.variables or "{}") if whole and roles.sees_the_team() else None,
        outputs=json.loads(state.outputs or "{}") if whole else None,
        summary=summary_rules.summary_of([state, *merged]) if whole else "",
        skipped=duration(offset(state.skips) // SECOND) if state.skips else None,
    )


async def one_conversation(peers: Peers, family: list[State]) -> pb.Conversation:
    shown = conversation(*family)
    await clear_false_windows(peers.versions, family[0].workspace, [shown])
    return shown


async def list_conversations(
    database: Database, peers: Peers, request: pb.ListConversationsRequest
) -> pb.ListConversationsResponse:
    check_text("assignee", request.assignee, limits.NAME)
    check_count("contact_ids", request.contact_ids, MAX_SIZE)
    if request.assignee and request.unassigned_only:
        raise InvalidArgument.at("unassigned_only", "cannot go with `assignee`")
    only, size = listing.Filter.of(request), page_size(request.page_size)
    order, first = (_longest_wait, 0) if only.waiting else (_recency, LARGEST_NUMBER)
    start = read_token(request.page_token, (first, ""))
    if request.address or request.contact_ids:
        found = await conversations.of_contacts(database, request.workspace, await _contact_ids(peers, request))
        states = sorted(filter(only.admits, found), key=order, reverse=not only.waiting)
        states = [state for state in states if (order(state) > start if only.waiting else order(state) < start)]
    else:
        states = await listing.page(database, request.workspace, only, start, size + 1)
    page, token = cut_page(states, size, order)
    shown = [conversation(state, whole=False) for state in page]
    await clear_false_windows(peers.versions, request.workspace, shown)
    return pb.ListConversationsResponse(conversations=shown, next_page_token=token)


async def list_messages(database: Database, request: pb.ListMessagesRequest) -> pb.ListMessagesResponse:
    size = page_size(request.page_size)
    start = read_token(request.page_token, (LARGEST_NUMBER if request.newest_first else 0, 0))
    states = await conversations.named(database, request.workspace, request.conversation_id)
    found = await messages.page(database, states, start, size + 1, newest_first=request.newest_first)
    room = _PAGE_BYTES
    for count, (_, message) in enumerate(found[:size]):
        if (room := room - message.ByteSize()) < 0 and count:
            size = count
            break
    page, token = cut_page(found, size, lambda item: item[0])
    return pb.ListMessagesResponse(messages=[message for _, message in page], next_page_token=token)


async def get_turn(database: Database, request: pb.GetTurnRequest) -> Turn:
    if not (request.id or request.request_id):
        raise InvalidArgument.at("id", "is required, unless `request_id` is set")
    if request.id:
        if turn := await turns.get(database, request.workspace, request.id):
            return turn
        raise NotFound(f"no finished turn has the id {request.id[:100]!r}", reason="TURN_NOT_FOUND")
    stored = await messages.request(database, request.workspace, request.request_id)
    if stored is not None and stored.message is None:
        return Turn(status=TURN_STATUS_ERASED)
    if stored is None or stored.message is None or stored.message.author != pb.AUTHOR_CONTACT:
        raise NotFound(f"no contact's message has the request_id {request.request_id[:100]!r}", reason="TURN_NOT_FOUND")
    return await outcome_of(database, stored.conversation_id, stored.sequence)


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
