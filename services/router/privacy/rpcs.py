"""`ExportContact` and `EraseContact`."""

import asyncio
from contextlib import suppress

from repasse.internal.v1.crm_pb2 import DeleteContactRequest
from repasse.v1.crm_pb2 import Contact

from ...runtime.database import Database
from ...runtime.errors import Unavailable
from ...runtime.rpc.peers import Peers
from ..media.files import Files
from . import erasure

_SWEEP_SECONDS = 10


async def erase(database: Database, peers: Peers, files: Files, workspace: str, contact: Contact) -> list[str]:
    """The CRM goes last because it alone knows whose an address is: until then, a repeat finds the contact again."""
    contact_ids = [contact.id, *contact.merged_ids]
    erased = await erasure.clear(database, workspace, contact_ids)
    await peers.crm_internal.DeleteContact(DeleteContactRequest(workspace=workspace, contact_id=contact.id))
    # A message may have started a conversation in between.
    erased += await erasure.clear(database, workspace, contact_ids)
    # Nobody gets the files any more. If their bytes cannot go now, the next sweeps delete them.
    with suppress(Unavailable, TimeoutError):
        async with asyncio.timeout(_SWEEP_SECONDS):
            await files.sweep(only_erased=True)
    return erased
