"""Deletes all that the router holds on a contact."""

from ...runtime.database import Database
from ..campaigns import recipients
from ..conversations import messages
from ..conversations import storage as conversations
from ..deliveries import storage as deliveries
from ..events import storage as events
from ..flags import storage as flags
from ..learning import examples
from ..media import storage as media
from ..search import index as search_index
from ..turns import storage as turns


async def clear(database: Database, workspace: str, contact_ids: list[str]) -> list[str]:
    """Deletes the contacts' conversations and returns their ids. With its row gone, no turn of one can commit."""
    async with database.transaction() as transaction:
        ids = [state.id for state in await conversations.of_contacts(transaction, workspace, contact_ids, lock=True)]
        for table in (deliveries, messages, turns, conversations, media, examples, search_index, flags) if ids else ():
            await table.erase(transaction, ids)
        await recipients.erase(transaction, contact_ids)
        await events.WRITER.erase(transaction, contact_ids)
    return ids
