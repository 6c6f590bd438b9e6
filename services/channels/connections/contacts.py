"""What the router and the CRM know of a contact. Reading it there spares this service from keeping a copy."""

from collections.abc import Sequence
from contextlib import suppress

from repasse.internal.v1.channels_pb2 import Arrival
from repasse.internal.v1.router_service_pb2 import AddAliasRequest
from repasse.v1 import router_pb2 as pb
from repasse.v1.crm_pb2 import Contact, GetContactRequest, UpdateContactRequest

from ...runtime.errors import NotFound
from ...runtime.rpc.peers import Peers
from ...team.names import id_of
from ..adapters.phones import LID
from .registry import LiveConnection


async def conversation_of(peers: Peers, connection: LiveConnection, arrival: Arrival) -> pb.Conversation | None:
    request = pb.ListConversationsRequest(
        workspace=connection.workspace, address=arrival.contact.address, page_size=500
    )
    with suppress(NotFound):
        for found in (await peers.router.ListConversations(request)).conversations:
            if _is_its_own(found, connection, arrival):
                return found
    return None


def _is_its_own(found: pb.Conversation, connection: LiveConnection, arrival: Arrival) -> bool:
    names, agent = connection.names, connection.adapter.connection.agent
    return (
        (id_of(names.connections, found.connection), found.channel) == (connection.id, arrival.channel)
        and (not agent or id_of(names.agents, agent) == id_of(names.agents, found.agent_id))
        # At a help desk, news of one inbox says nothing of the contact's others.
        and (arrival.contact.thread in ("", found.thread) or found.address == arrival.contact.address)
    )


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


async def add_lid(peers: Peers, workspace: str, delivery_id: str, lid: str) -> None:
    """A receipt may be all that ties a hidden id to a number. One that has a number already is left as it is."""
    with suppress(NotFound):
        contact = (await peers.crm.GetContact(GetContactRequest(workspace=workspace, address=lid))).contact
        if not all(address.endswith(LID) for address in contact.addresses):
            return
    await peers.router_internal.AddAlias(AddAliasRequest(workspace=workspace, delivery_id=delivery_id, alias=lid))
