"""The outbox's rows. A delivery stays until it is acknowledged, withdrawn or given up."""

import json
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Index,
    LargeBinary,
    Table,
    Text,
    Update,
    bindparam,
    case,
    delete,
    false,
    func,
    literal_column,
    select,
    true,
    tuple_,
    update,
)

from repasse.internal.v1.router_pb2 import SEND_CAUSE_REMINDER, SendConditions
from repasse.v1.router_pb2 import Delivery

from ...runtime.database import NOW, NewRow, Queries, Row, among
from ...runtime.database.columns import flag_column, number_column, partial_index, text_column
from ...runtime.database.expressions import entries
from ..conversations.state import State
from ..events.storage import Owner
from ..replies.channel_formats import window_end
from ..tables import metadata

deliveries = Table(
    "router_deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    *map(text_column, ("workspace", "conversation_id", "channel", "connection")),
    *map(number_column, ("sequence", "offer_at", "offers")),
    # A person who takes over withdraws it. If a connection holds it then, `withdrawn` stops its send.
    flag_column("from_agent"),
    flag_column("withdrawn"),
    # Set if the business started it. It then goes last, until a reply waits behind it.
    Column("conditions", LargeBinary),
    flag_column("goes_last"),
    # Until `offer_at`, nobody is sending it.
    flag_column("postponed"),
    Column("body", LargeBinary, nullable=False),
    Index("router_deliveries_order", "conversation_id", "sequence", unique=True),
    Index("router_deliveries_channel", "workspace", "channel", "connection", "goes_last", "offer_at"),
    Index("router_deliveries_age", "goes_last", "sequence"),
    Index("router_deliveries_connection", "workspace", "connection", "goes_last", "offer_at"),
    partial_index("router_deliveries_expiry", "workspace", "connection", "sequence", where="connection <> ''"),
)


c = deliveries.c
_older = deliveries.alias("older").c
_OWN = c.workspace == bindparam("workspace")
_OLDEST = select(func.min(_older.sequence)).where(_older.conversation_id == c.conversation_id).scalar_subquery()
_OF_CONNECTION = c.connection == bindparam("of_connection")
_MAX_AGE = bindparam("max_age", type_=BigInteger)
# As text, because SQLAlchemy leaves tables' names out of SQLite's RETURNING.
_OF_CONVERSATION: list[ColumnElement[object]] = [
    literal_column(
        f"(SELECT coalesce(merged.{name}, own.{name}) FROM router_conversations own "
        "LEFT JOIN router_conversations merged ON merged.id = own.continued_in "
        f"WHERE own.id = router_deliveries.conversation_id{condition})"
    ).label(name)
    for name, condition in (("contact_sent_at", ""), ("address", " AND own.connection <> '' AND own.thread = ''"))
]


class StreamOptions(NamedTuple):
    """What a stream takes. Times are in microseconds."""

    workspace: str
    channel: str
    connection: str
    deadline: int
    max_age: int


class Held(NamedTuple):
    """A delivery that a stream has been offered."""

    id: str
    attempt: int
    workspace: str
    connection: str
    conversation_id: str
    sequence: int
    conditions: bytes | None
    goes_last: bool
    withdrawn: bool


class Taken(NamedTuple):
    owner: Owner
    connection: str


_HELD_COLUMNS = c.id, c.offers, *(c[name] for name in Held._fields[2:])


def _offer(*conditions: ColumnElement[bool]) -> Update:
    on_offer = (
        select(c.id)
        .where(_OWN, c.offer_at <= NOW, c.sequence == _OLDEST, NOW - c.sequence < _MAX_AGE, *conditions)
        .where(c.goes_last == bindparam("last"))
        .order_by(c.offer_at)
        .limit(bindparam("limit"))
        .with_for_update(skip_locked=True)
        .cte("on_offer")
    )
    return (
        update(deliveries)
        .where(c.id.in_(select(on_offer.c.id)))
        .values(offer_at=NOW + bindparam("deadline", type_=BigInteger), offers=c.offers + 1, postponed=false())
        .returning(*_HELD_COLUMNS, c.body, *_OF_CONVERSATION)
    )


_OFFER_ANY, _OFFER_OF_CHANNEL = _offer(_OF_CONNECTION), _offer(_OF_CONNECTION, c.channel == bindparam("on_channel"))
_HELD = select(c.id).where(among(c.id, "ids"), c.offer_at > NOW, ~c.postponed)
_EXTEND = (
    update(deliveries)
    .where(c.id == bindparam("delivery"), c.offers == bindparam("attempt"), ~c.postponed)
    .values(offer_at=NOW + bindparam("span", type_=BigInteger))
    .returning(*_HELD_COLUMNS)
)
_STREAMS = entries("streams").c
_OF_STREAM = c.workspace == _STREAMS.value, c.connection == func.substr(_STREAMS.key, func.length(_STREAMS.value) + 2)
_FIRST_DUE = (select(func.min(c.offer_at)).where(*_OF_STREAM, c.goes_last == last) for last in (false(), true()))
_POLL = select(_STREAMS.key, NOW, *(first.scalar_subquery() for first in _FIRST_DUE))
_BEHIND = select(_older.conversation_id).where(
    _older.workspace == bindparam("owner"),
    _older.connection == bindparam("of_connection"),
    _older.goes_last == false(),
    _older.offer_at > bindparam("since", type_=BigInteger),
)
_HURRY = (
    update(deliveries)
    .where(c.conversation_id.in_(_BEHIND), c.goes_last)
    .values(goes_last=false(), offer_at=case((c.postponed, NOW), else_=c.offer_at))
)
_CONTACT_ID = literal_column(
    "(SELECT own.contact_id FROM router_conversations own WHERE own.id = router_deliveries.conversation_id)", Text
).label("contact_id")
_TAKE_OUT = (
    delete(deliveries)
    .where(_OWN, among(c.id, "ids"))
    .returning(c.id, c.conversation_id, c.connection, c.sequence, _CONTACT_ID)
)
_FIND = select(c.body, c.connection).where(_OWN, among(c.id, "ids"))
_PRESENT = select(c.id).where(among(c.id, "ids"))
_CONNECTED = c.connection != literal_column("''")
_PAIR = tuple_(bindparam("workspace", type_=Text), bindparam("of_connection", type_=Text))
_NEXT_CONNECTION = (
    select(c.workspace, c.connection)
    .where(_CONNECTED, tuple_(c.workspace, c.connection) > _PAIR)
    .order_by(c.workspace, c.connection)
    .limit(1)
)
_FIRST = select(c.workspace, c.id).order_by(c.sequence).limit(bindparam("limit"))
# A stream that holds one may be sending it.
_TOO_OLD = _FIRST.where(c.sequence <= NOW - _MAX_AGE, c.offer_at <= NOW)
# Naming both values lets the index of ages serve.
_EXPIRED = _TOO_OLD.where(c.goes_last.in_([false(), true()]))
_ALL_OF_CONNECTION = _FIRST.where(_CONNECTED, _OWN, _OF_CONNECTION)
_EXPIRED_OF_CONNECTION = _TOO_OLD.where(_CONNECTED, _OWN, _OF_CONNECTION)
_IN_CONVERSATION = c.conversation_id == bindparam("conversation_id")
_WITHDRAW = delete(deliveries).where(_IN_CONVERSATION, c.from_agent, (c.offers == 0) | c.postponed).returning(c.id)
_STOP = update(deliveries).where(_IN_CONVERSATION, c.from_agent, _CONNECTED).values(withdrawn=true())
_MOVE = update(deliveries).where(_IN_CONVERSATION)
_WAITING = select(c.body, c.connection).where(_IN_CONVERSATION).order_by(c.sequence)
_AGE = select(NOW - func.min(c.sequence)).where(c.goes_last == false())
_DELETE = delete(deliveries).where(among(c.conversation_id, "ids"))


def new_row(state: State, delivery: Delivery, conditions: SendConditions | None, *, from_agent: bool) -> NewRow:
    delivery.MergeFrom(
        Delivery(conversation_id=state.id, agent_id=state.agent_id, channel=state.channel, thread=state.thread)
    )
    delivery.address, delivery.proactive = delivery.address or state.address, conditions is not None
    return deliveries, {
        "id": delivery.id,
        "workspace": state.workspace,
        "conversation_id": state.id,
        "channel": state.channel,
        "connection": state.connection,
        "sequence": state.tick(),
        "offer_at": state.now,
        # Staff are told of a reminder that a pause stops, so that is left to its last check.
        "from_agent": from_agent and not (conditions and conditions.cause == SEND_CAUSE_REMINDER),
        "conditions": conditions and conditions.SerializeToString(),
        "goes_last": delivery.proactive,
        "body": delivery.SerializeToString(),
    }


def _delivery(row: Row) -> Delivery:
    delivery = Delivery.FromString(row["body"])
    delivery.connection = row["connection"]
    return delivery


async def offer(queries: Queries, options: StreamOptions, limit: int, *, last: bool) -> dict[Held, Delivery]:
    """Takes conversations' oldest deliveries off offer until the deadline: replies, or those that go `last`."""
    statement, which = _OFFER_ANY, {"of_connection": options.connection, "last": last}
    if options.channel:
        statement, which["on_channel"] = _OFFER_OF_CHANNEL, options.channel
    rows = await queries.rows(
        statement, workspace=options.workspace, deadline=options.deadline, max_age=options.max_age, limit=limit, **which
    )
    offered = {}
    for row in rows:
        offered[Held._make(tuple(row)[:-3])] = delivery = _delivery(row)
        end = window_end(delivery.channel, row["contact_sent_at"] or 0)
        # On a connection, it follows a contact whose number has changed meanwhile.
        delivery.MergeFrom(Delivery(attempt=row["offers"], window_end_time=end, address=row["address"]))
    return offered


async def poll(queries: Queries, streams: Iterable[str]) -> Sequence[Row]:
    """For each `WORKSPACE/CONNECTION`: itself, the time, and when its first reply and its first other are due."""
    return await queries.rows(_POLL, streams=json.dumps({stream: stream.partition("/")[0] for stream in streams}))


async def hurry(queries: Queries, stream: str, since: int) -> None:
    """A conversation keeps its order, so whatever stands before a new reply must go as soon as a reply would."""
    workspace, _, connection = stream.partition("/")
    await queries.run(_HURRY, owner=workspace, of_connection=connection, since=since)


async def still_held(queries: Queries, ids: list[str]) -> set[str]:
    """Those that are not acknowledged, postponed or past their deadline."""
    return {row["id"] for row in await queries.rows(_HELD, ids=ids)}


async def extend(queries: Queries, id_: str, attempt: int, span: int, *, postpone: bool) -> Held | None:
    """None unless that attempt still holds it."""
    row = await queries.row(_EXTEND, delivery=id_, attempt=attempt, span=span, postponed=postpone)
    return Held._make(row) if row else None


async def take_out(transaction: Queries, workspace: str, ids: list[str]) -> dict[str, Taken]:
    """Those that were still there, oldest first."""
    rows = sorted(await transaction.rows(_TAKE_OUT, workspace=workspace, ids=ids), key=lambda row: row["sequence"])
    return {
        row["id"]: Taken(Owner(workspace, row["contact_id"] or "", row["conversation_id"]), row["connection"])
        for row in rows
    }


async def find(queries: Queries, workspace: str, ids: list[str]) -> list[Delivery]:
    return [_delivery(row) for row in await queries.rows(_FIND, workspace=workspace, ids=ids)]


async def present(queries: Queries, ids: list[str]) -> set[str]:
    return {row["id"] for row in await queries.rows(_PRESENT, ids=ids)}


async def set_connection(transaction: Queries, state: State, connection: str) -> None:
    await transaction.run(_MOVE, conversation_id=state.id, connection=connection)


async def connections(queries: Queries) -> AsyncIterator[tuple[str, str]]:
    """The workspace and name of each connection that has deliveries, at one step through an index for each."""
    workspace = connection = ""
    while row := await queries.row(_NEXT_CONNECTION, workspace=workspace, of_connection=connection):
        workspace, connection = row
        yield workspace, connection


async def expired(queries: Queries, max_age: int, limit: int) -> Sequence[Row]:
    """The workspace and id of the oldest."""
    return await queries.rows(_EXPIRED, max_age=max_age, limit=limit)


async def of_connection(
    queries: Queries, workspace: str, connection: str, max_age: int | None, limit: int
) -> Sequence[Row]:
    """As `expired`. With no age, any."""
    statement, age = (_EXPIRED_OF_CONNECTION, {"max_age": max_age}) if max_age else (_ALL_OF_CONNECTION, {})
    return await queries.rows(statement, workspace=workspace, of_connection=connection, limit=limit, **age)


async def withdraw_replies(transaction: Queries, conversation_id: str) -> list[str]:
    """Removes the agents' replies that no sender has, and returns their ids. It marks those that a connection has."""
    removed = await transaction.rows(_WITHDRAW, conversation_id=conversation_id)
    await transaction.run(_STOP, conversation_id=conversation_id)
    return [row["id"] for row in removed]


async def waiting(queries: Queries, conversation_id: str) -> list[Delivery]:
    return [_delivery(row) for row in await queries.rows(_WAITING, conversation_id=conversation_id)]


async def oldest_age(queries: Queries) -> int:
    return max(0, int((await queries.one(_AGE))[0] or 0))


async def erase(transaction: Queries, conversation_ids: list[str]) -> None:
    await transaction.run(_DELETE, ids=conversation_ids)
