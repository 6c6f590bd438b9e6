"""Events that are stored and wait to be handed on. Only a sender's oldest can be claimed."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import BigInteger, bindparam, delete, exists, func, select, tuple_, update

from repasse.internal.v1.channels_pb2 import Arrival

from ...runtime.database import NOW, Database, Queries, insert
from ...runtime.times import SECOND
from ..tables import inbox
from .arrivals import key_of, name_of

KEPT_SECONDS = 8 * 86_400
"""Meta repeats a webhook for seven days."""

c, _other = inbox.c, inbox.alias("other").c
_WAITS = c.due_at.is_not(None)
_LATER = NOW + bindparam("span", type_=BigInteger)
_OLD = c.create_time < NOW - KEPT_SECONDS * SECOND
_ADD = insert(inbox).values(create_time=NOW, due_at=NOW).on_conflict_do_nothing()
_BEHIND_ANOTHER = exists().where(
    _other.due_at.is_not(None), _other.sender == c.sender, tuple_(_other.sent_at, _other.id) < tuple_(c.sent_at, c.id)
)
_NEXT = (
    select(c.id)
    .where(c.workspace == bindparam("of"), _WAITS, c.due_at <= NOW, ~_BEHIND_ANOTHER)
    .order_by(c.due_at)
    .limit(bindparam("limit"))
    .with_for_update(skip_locked=True)
    .cte("next")
)
_CLAIM = (
    update(inbox)
    .where(c.id.in_(select(_NEXT.c.id)))
    .values(due_at=_LATER, tries=c.tries + 1)
    .returning(c.id, c.connection, c.tries, c.body, (NOW - c.create_time).label("age"))
)
_CHANGE = update(inbox).where(c.id == bindparam("row"), _WAITS)
_POSTPONE = _CHANGE.values(due_at=_LATER)
_WORKSPACES = select(c.workspace).where(_WAITS, c.due_at <= NOW).distinct()
_COUNTS = select(c.connection, func.count()).where(c.workspace == bindparam("of"), _WAITS).group_by(c.connection)
# Adding nothing keeps the planner from walking every row by age.
_AGE = select(NOW - func.min(c.create_time + 0)).where(_WAITS)
_FORGET = delete(inbox).where(c.id.in_(select(c.id).where(_OLD, ~_WAITS).limit(5_000).correlate(None)))


@dataclass(frozen=True)
class Claimed:
    id: int
    workspace: str
    connection: str
    arrival: Arrival
    tries: int
    """This one included."""
    age: float


async def add(database: Database, workspace: str, connection: str, arrivals: Iterable[Arrival]) -> None:
    """A repeat changes nothing. Each commits by itself: if one fails, the service sends the whole webhook again."""
    for arrival in arrivals:
        key = key_of(workspace, connection, name_of(arrival))
        # A receipt waits for nothing, and holds nothing up.
        sender = key if arrival.HasField("receipt") else key_of(workspace, connection, arrival.contact.address)
        about = {"workspace": workspace, "connection": connection, "sender": sender, "sent_at": arrival.time}
        await database.run(_ADD, key=key, body=arrival.SerializeToString(), **about)


async def claim(queries: Queries, workspace: str, seconds: float) -> Claimed | None:
    row = await queries.row(_CLAIM, of=workspace, limit=1, span=int(seconds * SECOND))
    if row is None:
        return None
    arrival = Arrival.FromString(row["body"])
    return Claimed(row["id"], workspace, row["connection"], arrival, row["tries"], row["age"] / SECOND)


async def postpone(queries: Queries, claimed: Claimed, seconds: float, *, counts: bool = True) -> None:
    await queries.run(_POSTPONE, row=claimed.id, span=int(seconds * SECOND), tries=claimed.tries - (not counts))


async def save(queries: Queries, claimed: Claimed) -> None:
    await queries.run(_CHANGE, row=claimed.id, body=claimed.arrival.SerializeToString())


async def finish(queries: Queries, claimed: Claimed) -> None:
    await queries.run(_CHANGE, row=claimed.id, due_at=None, sender=None, body=None)


async def workspaces_with_work(queries: Queries) -> list[str]:
    return [row[0] for row in await queries.rows(_WORKSPACES)]


async def waiting(queries: Queries, workspace: str) -> dict[str, int]:
    """By connection."""
    return {row[0]: row[1] for row in await queries.rows(_COUNTS, of=workspace)}


async def oldest_age(queries: Queries) -> float:
    return max(0, int((await queries.one(_AGE))[0] or 0)) / SECOND


async def forget_old(queries: Queries) -> None:
    await queries.run(_FORGET)
