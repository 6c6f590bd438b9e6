"""What was sent, and which id the service gave it. Receipts, quotes and echoes are traced through this."""

from typing import Literal, NamedTuple

from sqlalchemy import BigInteger, bindparam, delete, select, update

from ...runtime.database import NOW, Queries, insert
from ...runtime.ids import new_id
from ...runtime.times import SECOND
from .tables import failures, sends

_DAY = 86_400 * SECOND

c = sends.c
_ONE = c.id == bindparam("send")
_UNTIL = NOW + bindparam("lease", type_=BigInteger)
_BEGIN = insert(sends).values(create_time=NOW, in_flight_until=_UNTIL)
_RENEW = update(sends).where(_ONE).values(in_flight_until=_UNTIL)
_RECORD = update(sends).where(_ONE).values(digest=None)
_DROP = delete(sends).where(_ONE)
_IN_FLIGHT = c.in_flight_until > NOW
_OF_PART = select(c.key, _IN_FLIGHT).where(c.part == bindparam("part"))
_BY_KEY = select(c.delivery_id, c.is_last).where(c.key == bindparam("key"))
_UNRECORDED = select(c.id, c.digest, (NOW - c.create_time).label("age"), _IN_FLIGHT.label("in_flight")).where(
    c.workspace == bindparam("workspace"), c.connection == bindparam("connection"), c.key.is_(None)
)
_OLD = select(c.id).where(c.create_time < NOW - 30 * _DAY).limit(5_000).correlate(None)
_FORGET = delete(sends).where(c.id.in_(_OLD))
_FORGET_DIGESTS = delete(sends).where(c.key.is_(None), c.create_time < NOW - _DAY // 24)
_FAILED = insert(failures).values(create_time=NOW, tries=1)
_FAIL = _FAILED.on_conflict_do_update(
    index_elements=["delivery_id"],
    set_={"create_time": NOW, "tries": failures.c.tries + 1, "detail": _FAILED.excluded.detail},
).returning(failures.c.tries)
_FAILURE = select(failures.c.detail).where(failures.c.delivery_id == bindparam("delivery_id"))
_FORGET_FAILURES = delete(failures).where(failures.c.create_time < NOW - _DAY // 24)


class Sent(NamedTuple):
    delivery_id: str
    is_last: bool


class Unrecorded(NamedTuple):
    id: str
    digest: str
    age: float
    in_flight: bool
    """If not, its answer will never be recorded."""


async def begin(queries: Queries, seconds: float, **about: object) -> str:
    await queries.run(_BEGIN, id=(send := new_id("send")), lease=int(seconds * SECOND), **about)
    return send


async def renew(queries: Queries, send: str, seconds: float) -> None:
    """Its sender waits so much longer for the answer. After that, an echo may stand for one."""
    await queries.run(_RENEW, send=send, lease=int(seconds * SECOND))


async def record(queries: Queries, send: str, key: str) -> None:
    await queries.run(_RECORD, send=send, key=key)


async def drop(queries: Queries, send: str) -> None:
    await queries.run(_DROP, send=send)


async def outcomes_of(queries: Queries, part: str) -> set[Literal["taken", "in flight", "unknown"]]:
    """What became of the times that the part's request left."""
    rows = await queries.rows(_OF_PART, part=part)
    return {"taken" if key is not None else "in flight" if in_flight else "unknown" for key, in_flight in rows}


async def find(queries: Queries, key: str) -> Sent | None:
    row = await queries.row(_BY_KEY, key=key)
    return None if row is None else Sent(row["delivery_id"], bool(row["is_last"]))


async def unrecorded(queries: Queries, workspace: str, connection: str) -> list[Unrecorded]:
    rows = await queries.rows(_UNRECORDED, workspace=workspace, connection=connection)
    return [Unrecorded(row["id"], row["digest"], row["age"] / SECOND, bool(row["in_flight"])) for row in rows]


async def fail(queries: Queries, workspace: str, delivery_id: str, detail: str) -> None:
    await queries.run(_FAIL, workspace=workspace, delivery_id=delivery_id, detail=detail)


async def count_try(queries: Queries, workspace: str, delivery_id: str) -> int:
    return int((await queries.one(_FAIL, workspace=workspace, delivery_id=delivery_id, detail=""))[0])


async def failure_of(queries: Queries, delivery_id: str) -> str:
    row = await queries.row(_FAILURE, delivery_id=delivery_id)
    return row[0] if row else ""


async def forget_old(queries: Queries) -> None:
    for statement in (_FORGET, _FORGET_DIGESTS, _FORGET_FAILURES):
        await queries.run(statement)
