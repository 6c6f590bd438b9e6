"""A workspace's rows in the router, as a deletion and a restore treat them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import func, select, update

from ...runtime.database import NOW, Database, Queries, greatest
from ...runtime.database.ownership import OWNER, Ownership
from ...runtime.database.tallies import greater_totals
from ...runtime.events.tables import restored_head
from ...runtime.workspaces import with_sandbox
from ..campaigns.recipients import recipients
from ..campaigns.storage import campaigns
from ..conversations.tables import conversations, messages
from ..learning.tables import examples
from ..media.files import Files
from ..media.tables import media, media_pieces, media_uses
from ..search import index as search_index
from ..search.tables import entries, postings
from ..tables import events, metadata
from ..turns.tables import turns
from ..usage.tables import ledger
from ..webhooks.storage import webhooks

_OWN = conversations.c.workspace == OWNER
_ANY = select(conversations.c.id).where(_OWN).limit(1)
_MOVE_FENCES = update(conversations).where(_OWN).values(fence=greatest(conversations.c.fence + 1, NOW))
_CONDEMN_FILES = update(media).where(media.c.workspace == OWNER).values(gone=True, check_at=0)
_FORGET_AGENTS = update(ledger).where(ledger.c.workspace == OWNER, ledger.c.agent != "").values(agent="")


async def purge(database: Database, files: Files, workspace: str) -> bool:
    """Says whether it found anything."""
    found = await OWNERSHIP.purge(database, workspace, sparing=(ledger, media))
    for name in with_sandbox(workspace):
        await database.run(_FORGET_AGENTS, owner=name)
        await database.run(_CONDEMN_FILES, owner=name)
        await files.delete_erased(name)
    await files.delete_folder(workspace)
    return found


@asynccontextmanager
async def _restoring(transaction: Queries, workspace: str) -> AsyncIterator[None]:
    """The sweep takes the files that the backup lacks, and no turn that is in flight can commit."""
    was_in_use = await transaction.row(_ANY, owner=workspace)
    await transaction.run(_CONDEMN_FILES, owner=workspace)
    yield
    await search_index.rebuild(transaction, workspace)
    if was_in_use:
        await transaction.run(_MOVE_FENCES, owner=workspace)


OWNERSHIP = Ownership(
    metadata,
    parents={
        **{table.c.conversation_id: conversations for table in (messages, turns, examples, entries)},
        media_uses.c.media_id: media,
        recipients.c.campaign_id: campaigns,
    },
    others={
        messages: (messages.c.conversation_id == "") & (messages.c.workspace == OWNER),
        webhooks: func.substr(webhooks.c.id, 1, func.length(OWNER) + 1) == OWNER + "/",
        # Files' bytes go through `MediaStore`, wherever they are kept.
        media_pieces: None,
        # They go with their entries.
        postings: None,
    },
    rebuilt=[entries],
    merged={
        events.heads: restored_head,
        # What was spent after the backup stays spent.
        ledger: lambda stored, new: {**greater_totals(stored, new), "agent": new.agent},
        media: lambda _, new: {"gone": new.gone, "check_at": new.check_at},
    },
    restoring=_restoring,
)
