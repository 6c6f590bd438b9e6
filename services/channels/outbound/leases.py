"""Which replica sends a delivery. The router offers one again while it is still being sent, so the offer is no lock."""

from dataclasses import dataclass

from sqlalchemy import BigInteger, bindparam, delete, update

from ...runtime.database import NOW, Queries, insert
from ...runtime.ids import new_id
from ...runtime.times import SECOND
from .tables import leases

c = leases.c
_LATER = NOW + bindparam("span", type_=BigInteger)
_NEW = insert(leases).values(until=_LATER, tries=1)
_TAKE = _NEW.on_conflict_do_update(
    index_elements=[c.delivery_id],
    set_={"holder": _NEW.excluded.holder, "until": _NEW.excluded.until, "tries": c.tries + 1},
    where=c.until <= NOW,
).returning(c.tries, c.failure)
EXTEND = (
    update(leases)
    .where(c.delivery_id == bindparam("of"), c.holder == bindparam("by"))
    .values(until=_LATER)
    .returning(c.delivery_id)
)
_FORGET = delete(leases).where(c.until < NOW - 3_600 * SECOND)


@dataclass(frozen=True)
class Lease:
    delivery_id: str
    holder: str
    seconds: float
    tries: int
    """This one included."""
    failure: str
    """Why an earlier try gave up, if it could not tell the router."""

    def terms(self, seconds: float) -> dict[str, object]:
        return {"of": self.delivery_id, "by": self.holder, "span": int(seconds * SECOND)}


async def take(queries: Queries, delivery_id: str, seconds: float) -> Lease | None:
    holder = new_id("lease")
    row = await queries.row(_TAKE, delivery_id=delivery_id, holder=holder, span=int(seconds * SECOND))
    return None if row is None else Lease(delivery_id, holder, seconds, row["tries"], row["failure"] or "")


async def renew(queries: Queries, lease: Lease) -> None:
    await queries.run(EXTEND, **lease.terms(lease.seconds))


async def rest(queries: Queries, lease: Lease, seconds: float, failure: str = "") -> None:
    """Lets go of the delivery, which nobody may take for so long."""
    await queries.run(EXTEND, **lease.terms(seconds), holder="", failure=failure)


async def forget_old(queries: Queries) -> None:
    await queries.run(_FORGET)
