"""The turns that wait for a model."""

from typing import NamedTuple

from sqlalchemy import bindparam, func, select, update

from ...runtime.database import NOW, Queries
from ..conversations.tables import conversations

c = conversations.c
_WAITING = c.awaited_model.is_not(None), c.turn_id.is_not(None)
_COUNT = (
    select(c.workspace, c.awaited_model, func.count(), func.count(c.parked_at))
    .where(*_WAITING)
    .group_by(c.workspace, c.awaited_model)
)
_LONGEST_PARKED = (
    select(c.id)
    .where(*_WAITING, c.workspace == bindparam("owner"), c.awaited_model == bindparam("model"))
    .where(c.parked_at.is_not(None))
    .order_by(c.parked_at)
    .limit(bindparam("limit"))
    .with_for_update(skip_locked=True)
    .cte("longest_parked")
)
_RESUME = (
    update(conversations)
    .where(c.id.in_(select(_LONGEST_PARKED.c.id)))
    .values(parked_at=None, lease_until=NOW, due_at=NOW)
    .returning(c.id)
)


class Waiting(NamedTuple):
    workspace: str
    model: str
    turns: int
    parked: int
    """The others are being tried again."""


async def count(queries: Queries) -> list[Waiting]:
    return [Waiting(*row) for row in await queries.rows(_COUNT)]


async def resume(queries: Queries, workspace: str, model: str, limit: int) -> list[str]:
    """Makes due the turns that were last tried longest ago, and gives their conversations' ids."""
    return [row["id"] for row in await queries.rows(_RESUME, owner=workspace, model=model, limit=limit)]
