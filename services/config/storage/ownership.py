"""A workspace's rows in config, as a deletion and a restore treat them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import delete, func, update

from ...runtime.database import Queries
from ...runtime.database.ownership import OWNER, Ownership
from . import tables, versions, workspaces

_OWN = tables.workspaces.c.name == OWNER
_MARK = update(tables.workspaces).where(_OWN).values(is_deleted=True, current_version=0)
_AT_ONCE = [
    delete(table).where(table.c.workspace == OWNER) for table in (tables.api_keys, tables.webhooks, tables.JOBS.table)
]
_FORGET = delete(tables.workspaces).where(_OWN)


async def mark_deleted(transaction: Queries, workspace: str) -> None:
    """Its keys, connections and webhooks stop here."""
    await workspaces.get(transaction, workspace, lock=True)
    await versions.retire_numbers(transaction, workspace)
    for statement in (_MARK, *_AT_ONCE):
        await transaction.run(statement, owner=workspace)


async def forget(transaction: Queries, workspace: str) -> None:
    await transaction.run(_FORGET, owner=workspace)


@asynccontextmanager
async def _restoring(transaction: Queries, workspace: str) -> AsyncIterator[None]:
    """Where the name has had versions, the restored one is published again, so that every service reads it anew."""
    await versions.retire_numbers(transaction, workspace)
    yield
    if await versions.last_number(transaction, workspace) and (
        numbers := await versions.numbers(transaction, workspace)
    ):
        version = await versions.get(transaction, workspace, numbers[0])
        version.number, version.comment = version.number + 1, f"Version {version.number}, restored from a backup"
        await versions.add(transaction, workspace, version)


OWNERSHIP = Ownership(
    tables.metadata,
    others={tables.workspaces: _OWN, tables.last_versions: None},
    # A key that was revoked after the backup stays so, one that was made since goes on working, and so do the limits.
    merged={
        tables.api_keys: lambda stored, new: {"revoke_time": func.coalesce(stored.revoke_time, new.revoke_time)},
        tables.workspaces: lambda _, new: {name: new[name] for name in ("current_version", "create_time")},
    },
    restoring=_restoring,
)
