"""Passages' vectors, stored once in each workspace under the model and the hash of the passage."""

from collections.abc import Collection, Mapping

from sqlalchemy import bindparam, delete, func, select

from ...runtime.database import Database, Queries, among, insert
from .tables import vectors

_OWN = vectors.c.workspace == bindparam("workspace"), vectors.c.model == bindparam("model")
_HELD = select(vectors.c.key).where(*_OWN, among(vectors.c.key, "keys"))
_READ = _HELD.add_columns(vectors.c.vector)
_SIZE = select(func.length(vectors.c.vector)).where(*_OWN).order_by(vectors.c.key).limit(1)
_OF_WORKSPACE = select(vectors.c.model, vectors.c.key).where(_OWN[0])
_DELETE = delete(vectors).where(*_OWN, among(vectors.c.key, "keys"))
_ADD = insert(vectors).on_conflict_do_nothing()


async def missing(queries: Queries, workspace: str, model: str, keys: list[str]) -> list[str]:
    held = {key for (key,) in await queries.rows(_HELD, workspace=workspace, model=model, keys=keys)}
    return [key for key in keys if key not in held]


async def dimensions(queries: Queries, workspace: str, model: str) -> int:
    row = await queries.row(_SIZE, workspace=workspace, model=model)
    return int(row[0]) if row else 0


async def read(queries: Queries, workspace: str, model: str, keys: list[str]) -> list[bytes]:
    rows = await queries.rows(_READ, workspace=workspace, model=model, keys=keys)
    held = {row["key"]: row["vector"] for row in rows}
    return [held.get(key, b"") for key in keys]


async def keys_by_model(queries: Queries, workspace: str) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for model, key in await queries.rows(_OF_WORKSPACE, workspace=workspace):
        found.setdefault(model, set()).add(key)
    return found


async def remove(queries: Queries, workspace: str, model: str, keys: Collection[str]) -> None:
    await queries.run(_DELETE, workspace=workspace, model=model, keys=list(keys))


async def add(database: Database, workspace: str, model: str, by_key: Mapping[str, bytes]) -> None:
    async with database.transaction() as queries:
        # In one order, so that two writers cannot deadlock.
        for key in sorted(by_key):
            await queries.run(_ADD, workspace=workspace, model=model, key=key, vector=by_key[key])
