"""What the router and the CRM know of a contact. Reading it there spares this service from keeping a copy."""

from collections.abc import Sequence
from contextlib import suppress

from repasse.internal.v1.channels_pb2 import Arrival
from repasse.v1 import router_pb2 as pb
from repasse.v1.crm_pb2 import Contact, UpdateContactRequest

from ...runtime.errors import NotFound
from ...runtime.rpc.peers import Peers
from .registry import LiveConnection


async def conversation_of(peers: Peers, connection: LiveConnection, arrival: Arrival) -> pb.Conversation | None:
    request = pb.ListConversationsRequest(
        workspace=connection.workspace, address=arrival.contact.address, page_size=500
    )
    with suppress(NotFound):
        for found in (await peers.router.ListConversations(request)).conversations:
            is_its_agents = connection.adapter.connection.agent in ("", found.agent_id)
            if (found.connection, found.channel) == (connection.name, arrival.channel) and is_its_agents:
                return found
    return None


async def last_messages(peers: Peers, connection: LiveConnection, arrival: Arrival, limit: int) -> Sequence[pb.Message]:
    """Newest first."""
    if found := await conversation_of(peers, connection, arrival):
        request = pb.ListMessagesRequest(
            workspace=connection.workspace, conversation_id=found.id, page_size=limit, newest_first=True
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
