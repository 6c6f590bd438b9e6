"""Workspaces, each with its sandbox twin."""

from sqlalchemy import bindparam, select, update

from repasse.v1.config_pb2 import Workspace
from repasse.v1.usage_pb2 import WorkspaceLimits

from ...runtime.database import NOW, Database, Queries, Row, among, insert
from ...runtime.errors import AlreadyExists, NotFound
from ...runtime.paging import cut_page, read_token
from ...runtime.times import timestamp
from ...runtime.workspaces import owning_workspace, sandbox_of, with_sandbox
from . import drafts
from .tables import workspaces

_CREATE = insert(workspaces).values(create_time=NOW).on_conflict_do_nothing().returning(workspaces)
_GET = select(workspaces).where(workspaces.c.name == bindparam("name"), ~workspaces.c.is_deleted)
_IS_DELETED = select(workspaces.c.name).where(workspaces.c.name == bindparam("name"), workspaces.c.is_deleted)
_NAMES = select(workspaces.c.name, workspaces.c.is_deleted).where(~workspaces.c.is_sandbox).order_by(workspaces.c.name)
_LOCK = _GET.with_for_update(key_share=True)
_SET_LIMITS = update(workspaces).where(among(workspaces.c.name, "names"))
_PUBLISHED = select(workspaces).where(among(workspaces.c.name, "names"), workspaces.c.current_version > 0)
_ALL_PUBLISHED = select(workspaces.c.name, workspaces.c.current_version).where(
    ~workspaces.c.is_sandbox, workspaces.c.current_version > 0
)
_LIST = (
    select(workspaces)
    .where(~workspaces.c.is_sandbox, ~workspaces.c.is_deleted, workspaces.c.name > bindparam("after"))
    .order_by(workspaces.c.name)
    .limit(bindparam("limit"))
)


async def create(database: Database, name: str) -> Workspace:
    async with database.transaction() as queries:
        row = await queries.row(_CREATE, name=name, is_sandbox=False)
        if row is None:
            state = "is still being deleted" if await is_being_deleted(queries, name) else "already exists"
            raise AlreadyExists(f"workspace {name!r} {state}", reason="WORKSPACE_EXISTS")
        await queries.run(_CREATE, name=sandbox_of(name), is_sandbox=True)
        await drafts.save(queries, name, drafts.blank(name), {})
    return _workspace(row)


async def get(queries: Queries, name: str, *, lock: bool = False) -> Workspace:
    """With `lock`, other changes to the workspace's draft and versions wait for the transaction to end."""
    row = await queries.row(_LOCK if lock else _GET, name=name)
    if row is None:
        raise NotFound(
            f"there is no workspace {owning_workspace(name)!r}; "
            "the operator's key creates it with `repasse apply FILE`",
            reason="WORKSPACE_NOT_FOUND",
        )
    return _workspace(row)


async def is_being_deleted(queries: Queries, name: str) -> bool:
    return await queries.row(_IS_DELETED, name=name) is not None


async def names(queries: Queries) -> dict[str, bool]:
    """Each with whether it is being deleted."""
    return {name: bool(is_deleted) for name, is_deleted in await queries.rows(_NAMES)}


async def set_limits(queries: Queries, name: str, limits: WorkspaceLimits) -> Workspace:
    await queries.run(_SET_LIMITS, names=with_sandbox(name), limits=limits.SerializeToString())
    return await get(queries, name)


async def has_cap(queries: Queries, name: str) -> bool:
    limits = limits_in(row) if (row := await queries.row(_GET, name=name)) else None
    return bool(limits and limits.monthly_cost_micros)


def limits_in(row: Row) -> WorkspaceLimits | None:
    return WorkspaceLimits.FromString(row["limits"]) if row["limits"] else None


async def published(queries: Queries, names: list[str]) -> list[Workspace]:
    return [_workspace(row) for row in await queries.rows(_PUBLISHED, names=names)]


async def all_current_versions(queries: Queries) -> dict[str, int]:
    return {row["name"]: row["current_version"] for row in await queries.rows(_ALL_PUBLISHED)}


async def page(queries: Queries, size: int, token: str) -> tuple[list[Workspace], str]:
    (after,) = read_token(token, ("",))
    rows, token = cut_page(await queries.rows(_LIST, after=after, limit=size + 1), size, lambda row: (row["name"],))
    return [_workspace(row) for row in rows], token


def _workspace(row: Row) -> Workspace:
    return Workspace(
        name=row["name"],
        current_version=row["current_version"],
        create_time=timestamp(row["create_time"]),
        limits=limits_in(row),
    )
