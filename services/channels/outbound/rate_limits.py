"""Rate limits that all replicas share. Each is the time by which what was sent so far will have been paid for."""

from sqlalchemy import BigInteger, bindparam, delete

from ...runtime.database import NOW, Queries, greatest, insert
from ...runtime.times import SECOND
from .tables import rate_limits

_COST = bindparam("cost", type_=BigInteger)
_BOOK = (
    insert(rate_limits)
    .values(paid_at=NOW + _COST)
    .on_conflict_do_update(
        index_elements=[rate_limits.c.name], set_={"paid_at": greatest(rate_limits.c.paid_at, NOW) + _COST}
    )
    .returning(rate_limits.c.paid_at - NOW)
)
_FORGET = delete(rate_limits).where(rate_limits.c.paid_at < NOW)


async def book(queries: Queries, name: str, seconds: float, burst: int) -> float:
    """Takes the next free moment, and gives the seconds until then."""
    owed: int = (await queries.one(_BOOK, name=name, cost=int(seconds * SECOND)))[0]
    return max(0, owed / SECOND - burst * seconds)


async def forget_old(queries: Queries) -> None:
    await queries.run(_FORGET)
