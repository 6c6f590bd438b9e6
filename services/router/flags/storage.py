"""Flags' rows. Each goes with its conversation, and with the messages of its turn."""

from collections.abc import Sequence

from sqlalchemy import BigInteger, Column, Index, LargeBinary, Table, Text, bindparam, delete, false, select, update

from repasse.v1.flags_pb2 import Flag, FlagKind

from ...runtime.database import NOW, NewRow, Queries, Row, among, insert
from ...runtime.database.columns import flag_column, number_column, text_column
from ...runtime.ids import new_id
from ..conversations.state import State
from ..tables import metadata

_MAX_OF_A_KIND = 5_000

# `place` is that of its turn's replies.
flags = Table(
    "router_flags",
    metadata,
    Column("id", Text, primary_key=True),
    *map(text_column, ("workspace", "conversation_id", "resolved_by")),
    *map(number_column, ("place", "kind", "create_time", "resolve_time")),
    flag_column("is_open"),
    Column("body", LargeBinary, nullable=False),
    Index("router_flags_list", "workspace", "is_open", "kind", "create_time"),
    Index("router_flags_conversation", "conversation_id", "place"),
)
c = flags.c
_FLAG = select(c.body, c.is_open, c.resolve_time, c.resolved_by)
_OWN = c.workspace == bindparam("owner")
_GET = _FLAG.where(_OWN, c.id == bindparam("id"))
_LATEST = (
    _FLAG.where(_OWN, c.is_open == bindparam("open"), c.kind == bindparam("kind"))
    .order_by(c.create_time.desc())
    .limit(_MAX_OF_A_KIND)
)
_OF_CONVERSATIONS = _FLAG.where(among(c.conversation_id, "ids"))
_ADD, _REMOVE = insert(flags), delete(flags).where(c.id == bindparam("id"))
_RESOLVE = (
    update(flags).where(_OWN, among(c.id, "ids"), c.is_open).values(is_open=false(), resolve_time=NOW).returning(c.id)
)
_DELETE_BEFORE = delete(flags).where(
    c.conversation_id == bindparam("own_id"), c.place < bindparam("before", type_=BigInteger)
)
_ERASE = delete(flags).where(among(c.conversation_id, "ids"))


def _flag(row: Row) -> Flag:
    flag = Flag.FromString(row["body"])
    if not row["is_open"]:
        flag.resolve_time.FromMicroseconds(row["resolve_time"])
        flag.resolved_by = row["resolved_by"]
    return flag


def _oldest_first(rows: Sequence[Row]) -> list[Flag]:
    return sorted(map(_flag, rows), key=lambda flag: (flag.create_time.ToMicroseconds(), flag.id))


def new_row(state: State, flag: Flag, place: int) -> NewRow:
    flag.id, flag.conversation_id = flag.id or new_id("flag"), state.id
    flag.create_time.FromMicroseconds(state.now)
    own = {"id": flag.id, "workspace": state.workspace, "conversation_id": state.id, "place": place}
    return flags, own | {"kind": flag.kind, "create_time": state.now, "is_open": True, "body": flag.SerializeToString()}


async def replace(transaction: Queries, locked: State, flag: Flag, place: int) -> None:
    await transaction.run(_REMOVE, id=flag.id)
    await transaction.run(_ADD, **new_row(locked, flag, place)[1])


async def get(queries: Queries, workspace: str, id_: str) -> Flag | None:
    row = await queries.row(_GET, owner=workspace, id=id_)
    return None if row is None else _flag(row)


async def latest(queries: Queries, workspace: str, kind: FlagKind.ValueType, *, is_open: bool) -> list[Flag]:
    return _oldest_first(await queries.rows(_LATEST, owner=workspace, open=is_open, kind=kind))


async def of_conversations(queries: Queries, ids: list[str]) -> list[Flag]:
    return _oldest_first(await queries.rows(_OF_CONVERSATIONS, ids=ids))


async def resolve(queries: Queries, workspace: str, ids: list[str], by: str) -> int:
    return len(await queries.rows(_RESOLVE, owner=workspace, ids=ids, resolved_by=by))


async def delete_before(transaction: Queries, conversation_id: str, before: int) -> None:
    await transaction.run(_DELETE_BEFORE, own_id=conversation_id, before=before)


async def erase(transaction: Queries, conversation_ids: list[str]) -> None:
    await transaction.run(_ERASE, ids=conversation_ids)
