"""What the router and the CRM know of a contact. Reading it there spares this service from keeping a copy."""

from collections.abc import Sequence
from contextlib import suppress

from repasse.internal.v1.channels_pb2 import Arrival
from repasse.v1 import router_pb2 as pb
from repasse.v1.crm_pb2 import Contact, UpdateContactRequest

from ...runtime.errors import NotFound
from ...runtime.rpc.peers import Peers
from .registry import Line


async def conversation_of(peers: Peers, line: Line, arrival: Arrival) -> pb.Conversation | None:
    request = pb.ListConversationsRequest(workspace=line.workspace, address=arrival.contact.address, page_size=500)
    with suppress(NotFound):
        for found in (await peers.router.ListConversations(request)).conversations:
            is_its_agents = line.adapter.connection.agent in ("", found.agent_id)
            if (found.connection, found.channel) == (line.name, arrival.channel) and is_its_agents:
                return found
    return None


async def last_messages(peers: Peers, line: Line, arrival: Arrival, most: int) -> Sequence[pb.Message]:
    """Newest first."""
    if found := await conversation_of(peers, line, arrival):
        request = pb.ListMessagesRequest(
            workspace=line.workspace, conversation_id=found.id, page_size=most, newest_first=True
        )
        with suppress(NotFound):
            return (await peers.router.ListMessages(request)).messages
    return []


async def opt_out(peers: Peers, workspace: str, address: str) -> None:
    """Someone who is unknown stays so: they may have been erased."""
    with suppress(NotFound):
        await peers.crm.UpdateContact(
            UpdateContactRequest(workspace=workspace, address=address, contact=Contact(opted_out=True))
        )
