"""Rate limits that all replicas share. Each is the time by which what was sent so far will have been paid for."""

import asyncio

from sqlalchemy import BigInteger, bindparam, delete

from ...runtime.database import NOW, Queries, greatest, insert
from ...runtime.times import SECOND
from .tables import rate_limits

_COST = bindparam("cost", type_=BigInteger)
_NEW = insert(rate_limits).values(paid_at=NOW + _COST)
_ONE_MORE = {"paid_at": greatest(rate_limits.c.paid_at, NOW) + _COST}
_BOOK = _NEW.on_conflict_do_update(index_elements=["name"], set_=_ONE_MORE).returning(rate_limits.c.paid_at - NOW)
_TAKE = _NEW.on_conflict_do_update(
    index_elements=["name"], set_=_ONE_MORE, where=rate_limits.c.paid_at <= NOW + bindparam("credit", type_=BigInteger)
).returning(rate_limits.c.name)
_FORGET = delete(rate_limits).where(rate_limits.c.paid_at < NOW)


async def take(queries: Queries, workspace: str, name: str, seconds: float, burst: int) -> bool:
    """Takes a moment only if one is free now."""
    cost = int(seconds * SECOND)
    return await queries.row(_TAKE, workspace=workspace, name=name, cost=cost, credit=(burst - 1) * cost) is not None


async def wait(queries: Queries, workspace: str, name: str, seconds: float, burst: int) -> None:
    """Books the next free moment, and sleeps until then."""
    owed: int = (await queries.one(_BOOK, workspace=workspace, name=name, cost=int(seconds * SECOND)))[0]
    await asyncio.sleep(max(0, owed / SECOND - burst * seconds))


async def wait_behind_others(queries: Queries, workspace: str, name: str, seconds: float, burst: int) -> None:
    """Books nothing ahead, and leaves half of the burst, so that whoever calls `wait` goes first."""
    while True:
        await wait(queries, workspace, f"{name}/tries", seconds, 1)
        if await take(queries, workspace, name, seconds, max(2, burst // 2)):
            return


async def forget_old(queries: Queries) -> None:
    await queries.run(_FORGET)
