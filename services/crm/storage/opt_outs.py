"""An opt-out outlasts an erasure or an address's removal, as a hash of each identity, so that no import undoes it."""

import hashlib
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from sqlalchemy import Text, bindparam, delete, select, update

from ...runtime.database import Queries, Transaction, among
from ...runtime.database.batches import batch, insert_batch
from ...runtime.workspaces import is_sandbox
from .tables import contacts, identities, opt_outs

_OWN = opt_outs.c.workspace == bindparam("workspace"), among(opt_outs.c.digest, "digests")
_FIND = select(opt_outs.c.digest).where(*_OWN)
_FORGET = delete(opt_outs).where(*_OWN)
_KEEP = insert_batch(opt_outs, "digest", workspace=bindparam("workspace", type_=Text)).on_conflict_do_nothing()
_ALL = select(opt_outs.c.digest).where(_OWN[0])
_IDENTITIES = select(identities.c.key, contacts.c.id, contacts.c.opted_out).join_from(identities, contacts)
_IDENTITIES = _IDENTITIES.where(identities.c.workspace == bindparam("workspace"))
_OPT_OUT = update(contacts).where(among(contacts.c.id, "ids")).values(opted_out=True)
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


@asynccontextmanager
async def kept_through_a_restore(transaction: Transaction, workspace: str) -> AsyncIterator[None]:
    """Whoever has opted out since the backup stays so, whether or not the backup has them."""
    async for rows in transaction.batches(_IDENTITIES, workspace=workspace):
        for opted_out in (True, False):
            keys = [row["key"] for row in rows if row["opted_out"] == opted_out]
            await before_release(transaction, workspace, keys, opted_out=opted_out)
    digests = {digest for (digest,) in await transaction.rows(_ALL, workspace=workspace)}
    yield
    if digests:
        async for rows in transaction.batches(_IDENTITIES, workspace=workspace):
            await transaction.run(
                _OPT_OUT, ids=[row["id"] for row in rows if _digest(workspace, row["key"]) in digests]
            )


def _digest(workspace: str, key: str) -> str:
    return hashlib.sha256(f"{workspace}/{key}".encode()).hexdigest()
