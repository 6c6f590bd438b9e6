"""The workspaces that have conversations, and how far the maintenance of each has got."""

from sqlalchemy import BigInteger, bindparam, select, update

from ...runtime.database import NOW, Queries, insert
from .tables import workspaces

c = workspaces.c
_LATER = NOW + bindparam("interval", type_=BigInteger)

_ADD = insert(workspaces).on_conflict_do_nothing()
_FIRST_DUE = select(c.name).where(c.upkeep_at <= NOW).order_by(c.upkeep_at).limit(1).with_for_update(skip_locked=True)
_TAKE = (
    update(workspaces)
    .where(c.name == _FIRST_DUE.scalar_subquery())
    .values(upkeep_at=_LATER)
    .returning(c.name, c.moves_cursor)
)
_SET = update(workspaces).where(c.name == bindparam("name"))
_PUT_OFF = _SET.values(upkeep_at=_LATER)


async def add(queries: Queries, name: str) -> None:
    await queries.run(_ADD, name=name)


async def take_for_upkeep(queries: Queries, interval: int) -> tuple[str, str] | None:
    row = await queries.row(_TAKE, interval=interval)
    return None if row is None else (row["name"], row["moves_cursor"])


async def put_off_upkeep(queries: Queries, name: str, interval: int) -> None:
    await queries.run(_PUT_OFF, name=name, interval=interval)


async def save_cursor(queries: Queries, name: str, cursor: str) -> None:
    await queries.run(_SET, name=name, moves_cursor=cursor)
