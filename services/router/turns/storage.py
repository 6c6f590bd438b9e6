"""Turns' rows. A turn is stored once, when it has ended."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, Text, bindparam, delete, select, tuple_, update

from repasse.internal.v1.router_pb2 import Recording
from repasse.v1.turn_pb2 import TURN_STATUS_PAUSED, TrailStep, Turn

from ...runtime.database import NOW, NewRow, Queries, Row, among
from ...runtime.errors import NotFound
from ...runtime.times import timestamp
from ..agents.trail import Trail
from ..conversations import storage as conversations
from ..conversations.state import State
from .tables import turns

c = turns.c
_EXPIRY_BATCH = 1_000
_SEARCHED_FOR_TRAILS = 100

_TURN = select(c.body, c.trail, c.after, c.through)
_BY_ID = _TURN.where(c.workspace == bindparam("workspace"), c.id == bindparam("id"))
_WITH_RECORDING = _BY_ID.add_columns(c.recording)
_RECORDINGS = select(c.id, c.recording).where(among(c.id, "ids"), c.recording.is_not(None))
_START = tuple_(bindparam("time", type_=BigInteger), bindparam("id", type_=Text))
_NEWEST = (
    select(c.ended_at, c.id, c.conversation_id)
    .where(c.workspace == bindparam("workspace"), c.trail.is_not(None), tuple_(c.ended_at, c.id) < _START)
    .where(c.ended_at <= bindparam("time", type_=BigInteger))
    .order_by(c.ended_at.desc(), c.id.desc())
    .limit(bindparam("limit"))
)
_FROM = (
    _TURN.where(c.conversation_id == bindparam("conversation_id"), c.through >= bindparam("sequence"))
    .order_by(c.through)
    .limit(bindparam("limit"))
)
# Turns of a pause have no trail, nor have expired ones, and the search must not go through all of those.
_LATEST = (
    select(c.ended_at, c.trail, c.through)
    .where(c.conversation_id == bindparam("conversation_id"), c.through <= bindparam("through"))
    .order_by(c.through.desc())
    .limit(_SEARCHED_FOR_TRAILS)
    .subquery()
)
_TRAILS = (
    select(_LATEST.c.ended_at, _LATEST.c.trail)
    .where(_LATEST.c.trail.is_not(None))
    .order_by(_LATEST.c.through.desc())
    .limit(bindparam("limit"))
)
_EXPIRED = (
    select(c.id)
    .where(c.workspace == bindparam("workspace"), c.trail.is_not(None))
    .where(c.ended_at < NOW - bindparam("retention", type_=BigInteger))
    .limit(_EXPIRY_BATCH)
)
_EXPIRE = update(turns).where(c.id.in_(_EXPIRED)).values(trail=None, recording=None).returning(c.id)
_SET = update(turns).where(c.id == bindparam("id"))
_DELETE = delete(turns).where(among(c.conversation_id, "ids"))


class StoredTurn(NamedTuple):
    turn: Turn
    after: int
    through: int
    recording: Recording | None


def _turn(row: Row) -> Turn:
    # Serialised messages merge when they are joined.
    return Turn.FromString(row["body"] + (row["trail"] or b""))


def _columns(turn: Turn) -> dict[str, object]:
    body = Turn()
    body.CopyFrom(turn)
    body.ClearField("trail")
    return {"body": body.SerializeToString(), "trail": Turn(trail=turn.trail).SerializeToString() or None}


def new_row(state: State, turn: Turn, after: int, through: int, recording: Recording | None) -> NewRow:
    turn.conversation_id = state.id
    turn.end_time.FromMicroseconds(state.now)
    own = {"id": turn.id, "workspace": state.workspace, "conversation_id": state.id}
    kept = {**_columns(turn), "recording": recording.SerializeToString() if recording and turn.trail else None}
    return turns, {**own, "after": after, "through": through, "ended_at": state.now, **kept}


async def note_cost(queries: Queries, workspace: str, id_: str, trail: Trail) -> None:
    """Gives a turn that a pause cut short the trail and the usage of its work."""
    turn = await get(queries, workspace, id_)
    if turn is not None and turn.status == TURN_STATUS_PAUSED and not turn.version:
        if more := trail.usage().cost_micros - turn.usage.cost_micros:
            await conversations.add_cost(queries, turn.conversation_id, more)
        turn.ClearField("trail")
        turn.trail.extend(trail.steps)
        turn.usage.CopyFrom(trail.usage())
        await queries.run(_SET, id=id_, **_columns(turn))


async def get(queries: Queries, workspace: str, id_: str) -> Turn | None:
    row = await queries.row(_BY_ID, workspace=workspace, id=id_)
    return None if row is None else _turn(row)


async def with_recording(queries: Queries, workspace: str, id_: str) -> StoredTurn | None:
    if (row := await queries.row(_WITH_RECORDING, workspace=workspace, id=id_)) is None:
        return None
    recording = Recording.FromString(row["recording"]) if row["recording"] else None
    return StoredTurn(_turn(row), row["after"], row["through"], recording)


async def recordings(queries: Queries, ids: list[str]) -> dict[str, Recording]:
    return {id_: Recording.FromString(kept) for id_, kept in await queries.rows(_RECORDINGS, ids=ids) if kept}


async def newest(queries: Queries, workspace: str, start: tuple[int, str], limit: int) -> list[Turn]:
    """Of those that have a trail, with only their ids and times."""
    rows = await queries.rows(_NEWEST, workspace=workspace, time=start[0], id=start[1], limit=limit)
    return [Turn(id=id_, conversation_id=owner, end_time=timestamp(time)) for time, id_, owner in rows]


def not_found(id_: str) -> NotFound:
    return NotFound(f"no finished turn has the id {id_[:100]!r}", reason="TURN_NOT_FOUND")


async def answering(queries: Queries, conversation_id: str, sequence: int) -> tuple[int, Turn] | None:
    """The turn that is a message's outcome, with the sequence number that it ends on."""
    row = await queries.row(_FROM, conversation_id=conversation_id, sequence=sequence, limit=1)
    return None if row is None or row["after"] >= sequence else (row["through"], _turn(row))


async def page(queries: Queries, conversation_id: str, after: int, limit: int) -> list[tuple[int, Turn]]:
    rows = await queries.rows(_FROM, conversation_id=conversation_id, sequence=after + 1, limit=limit)
    return [(row["through"], _turn(row)) for row in rows]


async def latest_trails(queries: Queries, family: list[State], limit: int) -> list[tuple[int, Sequence[TrailStep]]]:
    """When each turn ended, and its steps, newest first."""
    rows: list[Row] = []
    for state in family:
        rows += await queries.rows(_TRAILS, conversation_id=state.id, through=state.answered_through, limit=limit)
    latest = sorted(rows, key=lambda row: row["ended_at"], reverse=True)[:limit]
    return [(row["ended_at"], Turn.FromString(row["trail"]).trail) for row in latest]


async def expire_trails(queries: Queries, workspace: str, retention: int) -> None:
    while len(await queries.rows(_EXPIRE, workspace=workspace, retention=retention)) == _EXPIRY_BATCH:
        pass


async def erase(transaction: Queries, conversation_ids: list[str]) -> None:
    await transaction.run(_DELETE, ids=conversation_ids)
