"""An opt-out outlasts an erasure or an address's removal, as a hash of each identity, so that no import undoes it."""

import hashlib
from collections.abc import Iterable

from sqlalchemy import Text, bindparam, delete, select

from ...runtime.database import Queries, among
from ...runtime.database.batches import batch, insert_batch
from ...runtime.workspaces import is_sandbox
from .tables import identities, opt_outs

_OWN = opt_outs.c.workspace == bindparam("workspace"), among(opt_outs.c.digest, "digests")
_FIND = select(opt_outs.c.digest).where(*_OWN)
_FORGET = delete(opt_outs).where(*_OWN)
_KEEP = insert_batch(opt_outs, "digest", workspace=bindparam("workspace", type_=Text)).on_conflict_do_nothing()
_KEYS = select(identities.c.key).where(identities.c.contact_id == bindparam("contact_id"))


async def among_keys(queries: Queries, workspace: str, keys: Iterable[str]) -> set[str]:
    by_digest = {_digest(workspace, key): key for key in keys}
    rows = await queries.rows(_FIND, workspace=workspace, digests=list(by_digest)) if by_digest else ()
    return {by_digest[row[0]] for row in rows}


async def before_erasure(transaction: Queries, workspace: str, contact_id: str, *, opted_out: bool) -> None:
    keys = [key for (key,) in await transaction.rows(_KEYS, contact_id=contact_id)]
    await before_release(transaction, workspace, keys, opted_out=opted_out)


async def before_release(transaction: Queries, workspace: str, keys: Iterable[str], *, opted_out: bool) -> None:
    """Someone who came back and was opted in again leaves none. Nor does a sandbox's contact."""
    digests = sorted(_digest(workspace, key) for key in keys)
    if opted_out and not is_sandbox(workspace):
        await transaction.run(_KEEP, workspace=workspace, batch=batch([digest] for digest in digests))
    else:
        await transaction.run(_FORGET, workspace=workspace, digests=digests)


def _digest(workspace: str, key: str) -> str:
    return hashlib.sha256(f"{workspace}/{key}".encode()).hexdigest()
