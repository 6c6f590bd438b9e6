"""Workspace keys, stored as hashes."""

from collections.abc import Sequence

from sqlalchemy import BigInteger, bindparam, case, or_, select, update

from repasse.internal.v1.config_pb2 import CheckKeyResponse
from repasse.v1.config_pb2 import ApiKey
from repasse.v1.roles_pb2 import Role

from ...runtime.auth import Caller, caller_in, hash_key, new_key
from ...runtime.database import NOW, Database, Queries, Row, among, insert
from ...runtime.errors import NotFound
from ...runtime.ids import new_id
from ...runtime.paging import cut_page, read_token
from ...runtime.times import SECOND, timestamp
from ...team.folding import fold
from .tables import api_keys, workspaces
from .workspaces import limits_in

_WORKS = or_(api_keys.c.revoke_time.is_(None), api_keys.c.revoke_time > NOW)
_OWN = api_keys.c.workspace == bindparam("owner")
_CHANGE = update(api_keys).where(_OWN, api_keys.c.id == bindparam("key_id")).returning(api_keys)

_CREATE = insert(api_keys).values(create_time=NOW).returning(api_keys)
_CHECK = (
    select(api_keys, workspaces.c.current_version, workspaces.c.limits)
    .join_from(api_keys, workspaces)
    .where(among(api_keys.c.hash, "hashes"), _WORKS)
)
_LIST = (
    select(api_keys).where(_OWN, api_keys.c.id > bindparam("after")).order_by(api_keys.c.id).limit(bindparam("limit"))
)
_ALL = select(api_keys).where(_OWN)
_PEOPLE = select(api_keys.c.name).where(_OWN, _WORKS, api_keys.c.name != "").distinct()
_RETIRE = _CHANGE.where(api_keys.c.revoke_time.is_(None)).values(revoke_time=NOW + bindparam("grace", type_=BigInteger))
_REVOKE = _CHANGE.values(revoke_time=case((_WORKS, NOW), else_=api_keys.c.revoke_time))


async def create(queries: Queries, workspace: str, name: str, role: Role.ValueType) -> tuple[ApiKey, str]:
    key = new_key(workspace)
    row = await queries.one(
        _CREATE, id=new_id("key"), workspace=workspace, name=name, role=role, hash=hash_key(key), hint=key[-4:]
    )
    return _api_key(row), key


async def working(queries: Queries, hashes: Sequence[str]) -> dict[str, CheckKeyResponse]:
    """What each of these keys reaches and whose it is, if it works."""
    return {
        row["hash"]: CheckKeyResponse(
            workspace=row["workspace"],
            current_version=row["current_version"],
            limits=limits_in(row),
            key_id=row["id"],
            name=row["name"],
            role=row["role"],
        )
        for row in await queries.rows(_CHECK, hashes=list(hashes))
    }


async def caller_of_key(queries: Queries, key_hash: str) -> Caller | None:
    return caller_in((await working(queries, [key_hash])).get(key_hash, CheckKeyResponse()))


async def people(queries: Queries, workspace: str) -> list[str]:
    return sorted(
        (row["name"] for row in await queries.rows(_PEOPLE, owner=workspace)), key=lambda name: (fold(name), name)
    )


async def all_of(queries: Queries, workspace: str) -> dict[str, ApiKey]:
    return {row["id"]: _api_key(row) for row in await queries.rows(_ALL, owner=workspace)}


async def page(queries: Queries, workspace: str, size: int, token: str) -> tuple[list[ApiKey], str]:
    (after,) = read_token(token, ("",))
    found = await queries.rows(_LIST, owner=workspace, after=after, limit=size + 1)
    rows, token = cut_page(found, size, lambda row: (row["id"],))
    return [_api_key(row) for row in rows], token


async def rotate(database: Database, workspace: str, key_id: str, grace_seconds: float) -> tuple[ApiKey, str]:
    async with database.transaction() as queries:
        old = await queries.row(_RETIRE, owner=workspace, key_id=key_id, grace=int(grace_seconds * SECOND))
        if old is None:
            raise NotFound(f"the key {key_id!r} is unknown, revoked or already rotated", reason="KEY_NOT_FOUND")
        return await create(queries, workspace, old["name"], old["role"])


async def revoke(queries: Queries, workspace: str, key_id: str) -> ApiKey:
    """Also ends the grace of a rotated key."""
    row = await queries.row(_REVOKE, owner=workspace, key_id=key_id)
    if row is None:
        raise NotFound(f"workspace {workspace!r} has no key with the id {key_id!r}", reason="KEY_NOT_FOUND")
    return _api_key(row)


def _api_key(row: Row) -> ApiKey:
    return ApiKey(
        id=row["id"],
        name=row["name"],
        hint=row["hint"],
        role=row["role"],
        create_time=timestamp(row["create_time"]),
        revoke_time=None if row["revoke_time"] is None else timestamp(row["revoke_time"]),
    )
