"""Erases all that the services hold on a contact."""

from repasse.internal.v1.crm_pb2 import DeleteContactRequest
from repasse.v1.crm_pb2 import Contact

from ..common.database import Database
from ..common.peers import Peers
from .storage import conversations, deliveries, messages, turns


async def erase(database: Database, peers: Peers, workspace: str, contact: Contact) -> list[str]:
    """The CRM goes last because it alone knows whose an address is: until then, a repeat finds the contact again."""
    contact_ids = [contact.id, *contact.merged_ids]
    erased = await clear(database, workspace, contact_ids)
    await peers.crm_internal.DeleteContact(DeleteContactRequest(workspace=workspace, contact_id=contact.id))
    # A message may have started a conversation in between.
    return erased + await clear(database, workspace, contact_ids)


async def clear(database: Database, workspace: str, contact_ids: list[str]) -> list[str]:
    """Deletes the contacts' conversations and returns their ids. With its row gone, no turn of one can commit."""
    async with database.transaction() as transaction:
        ids = [state.id for state in await conversations.of_contacts(transaction, workspace, contact_ids, lock=True)]
        for table in (deliveries, messages, turns, conversations) if ids else ():
            await table.erase(transaction, ids)
    return ids
