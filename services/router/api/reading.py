"""Conversations, messages and turns as the API shows them."""

import json

from repasse.v1 import router_pb2 as pb
from repasse.v1.crm_pb2 import GetContactRequest
from repasse.v1.turn_pb2 import TURN_STATUS_ERASED, Turn

from ...runtime.database import Database
from ...runtime.errors import InvalidArgument, NotFound
from ...runtime.paging import LARGEST_NUMBER, cut_page, page_size, read_token
from ...runtime.rpc.peers import Peers
from ...runtime.times import timestamp
from ..replica.teams import clear_false_windows
from ..replica.waiters import outcome_of
from ..rules import memory, schedule
from ..rules.follow_ups import window_end
from ..rules.state import State
from ..storage import conversations, messages, turns
from . import roles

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
        scheduled_follow_ups=schedule.waiting(state),
        variables=json.loads(state.variables or "{}") if whole and roles.sees_the_team() else None,
        outputs=json.loads(state.outputs or "{}") if whole else None,
        summary=memory.summary_of([state, *merged]) if whole else "",
    )


async def one_conversation(peers: Peers, family: list[State]) -> pb.Conversation:
    shown = conversation(*family)
    await clear_false_windows(peers.versions, family[0].workspace, [shown])
    return shown


async def list_conversations(
    database: Database, peers: Peers, request: pb.ListConversationsRequest
) -> pb.ListConversationsResponse:
    size, before = page_size(request.page_size), read_token(request.page_token, (LARGEST_NUMBER, ""))
    if request.address:
        states = [
            state
            for state in sorted(await _of_address(database, peers, request), key=_recency, reverse=True)
            if _recency(state) < before and not state.continued_in and (state.paused or not request.paused_only)
        ]
    else:
        states = await conversations.recent(database, request.workspace, before, size + 1, paused=request.paused_only)
    page, token = cut_page(states, size, _recency)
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


async def _of_address(database: Database, peers: Peers, request: pb.ListConversationsRequest) -> list[State]:
    try:
        found = await peers.crm.GetContact(GetContactRequest(workspace=request.workspace, address=request.address))
    except NotFound as error:
        if error.reason == "CONTACT_NOT_FOUND":
            return []
        raise
    return await conversations.of_contacts(database, request.workspace, [found.contact.id, *found.contact.merged_ids])


def _recency(state: State) -> tuple[int, str]:
    return state.last_message_at, state.id
