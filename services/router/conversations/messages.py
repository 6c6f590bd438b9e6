"""Messages' rows."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import BigInteger, bindparam, delete, select, tuple_, update

from repasse.v1.router_pb2 import AUTHOR_CONTACT, Message

from ...runtime.database import NewRow, Queries, Row, among
from ..deliveries import states as delivery_states
from ..deliveries import storage as deliveries
from ..events.storage import Owner
from .state import State
from .tables import conversations, messages

c = messages.c
Position = tuple[int, int]

_OWN = select(c.body, c.place, c.sequence, c.withdrawn).where(c.conversation_id == bindparam("conversation_id"))
_FROM = tuple_(bindparam("place", type_=BigInteger), bindparam("sequence", type_=BigInteger))
_THROUGH = bindparam("through", type_=BigInteger)
_OLDEST_FIRST = _OWN.order_by(c.place, c.sequence).limit(bindparam("limit"))
_NEWEST_FIRST = _OWN.order_by(c.place.desc(), c.sequence.desc()).limit(bindparam("limit"))
_AFTER = _OLDEST_FIRST.where(tuple_(c.place, c.sequence) > _FROM)
_PAGE_AFTER = _AFTER.add_columns(c.part_states)
_PAGE_BEFORE = _NEWEST_FIRST.add_columns(c.part_states).where(tuple_(c.place, c.sequence) < _FROM)
_UNANSWERED = (c.author == AUTHOR_CONTACT) & (c.place > bindparam("answered_through"))
_PENDING = _OLDEST_FIRST.add_columns(c.address, c.to_outbox).where(_UNANSWERED, c.place <= _THROUGH)
_AWAITED = _OLDEST_FIRST.where(_UNANSWERED, ~c.to_outbox).with_only_columns(c.id)
_HISTORY = _NEWEST_FIRST.where(~_UNANSWERED, ~c.withdrawn, c.place <= _THROUGH, c.sequence <= _THROUGH)
_SETTLED = _AFTER.where(~c.withdrawn, c.place <= _THROUGH)
_REQUEST = (
    select(
        c.conversation_id,
        c.sequence,
        c.author,
        c.fingerprint,
        c.body,
        c.withdrawn,
        c.part_states,
        conversations.c.agent_id,
    )
    .outerjoin(conversations, conversations.c.id == c.conversation_id)
    .where(c.request_key == bindparam("request_key"))
)
_WITHDRAW = update(messages).where(among(c.id, "ids")).values(withdrawn=True, part_states=None)
_LOCK_OUTGOING = (
    select(c.id, c.body, c.withdrawn, c.part_states, c.conversation_id, conversations.c.contact_id)
    .join(conversations, conversations.c.id == c.conversation_id)
    .where(among(c.id, "ids"), conversations.c.workspace == bindparam("workspace"), c.author != AUTHOR_CONTACT)
    .order_by(c.id)
    .with_for_update(of=messages)
)
_CONVERSATIONS_OF = select(c.id, c.conversation_id).where(among(c.id, "ids"))
_LOCK = select(c.body).where(c.id == bindparam("id")).with_for_update()
_SET = update(messages).where(c.id == bindparam("id"))
_IN_CONVERSATIONS = among(c.conversation_id, "ids")
_DELETE_REPLIES = delete(messages).where(_IN_CONVERSATIONS, c.request_key.is_(None))
BLANK = {
    "conversation_id": "",
    "address": "",
    "sequence": 0,
    **dict.fromkeys(("fingerprint", "body", "part_states")),
    "workspace": select(conversations.c.workspace).where(conversations.c.id == c.conversation_id).scalar_subquery(),
}
"""What is left of a deleted message that a request stored."""
_BLANK = update(messages).where(_IN_CONVERSATIONS).values({**BLANK, "place": 0})


class Placed(NamedTuple):
    position: Position
    conversation_id: str
    message: Message


@dataclass(frozen=True, slots=True)
class Pending:
    """A contact's message that has no outcome yet."""

    message: Message
    sequence: int
    address: str
    to_outbox: bool


@dataclass(frozen=True, slots=True)
class Request:
    """What is kept of the request that stored a message. All is empty once the contact is erased."""

    conversation_id: str
    sequence: int
    agent_id: str = ""
    fingerprint: bytes = b""
    message: Message | None = None


def _request_key(workspace: str, request_id: str) -> bytes:
    return hashlib.sha256(f"{workspace}/{request_id}".encode()).digest()


def _message(row: Row) -> Message:
    message = Message.FromString(row["body"])
    if row["withdrawn"] and not message.delivery_detail:
        message.withdrawn = True
    return message


async def with_delivery_states(queries: Queries, rows: Sequence[Row]) -> list[Message]:
    found = [(_message(row), row["part_states"] or "") for row in rows]
    unreported = [id_ for message, parts in found for id_ in delivery_states.unreported(message.id, parts)]
    in_outbox = await deliveries.present(queries, unreported) if unreported else set()
    for message, parts in found:
        if parts and not message.withdrawn:
            message.delivery_state = delivery_states.overall(message.id, parts, in_outbox)
    return [message for message, _ in found]


def new_row(
    state: State,
    message: Message,
    place: int | None,
    to_outbox: bool,
    fingerprint: bytes | None,
    withdrawn: bool,
    parts: str,
) -> NewRow:
    message.create_time.FromMicroseconds(state.clock)
    return messages, {
        "id": message.id,
        "conversation_id": state.id,
        "address": state.address,
        "place": place or state.clock,
        "sequence": state.clock,
        "author": message.author,
        "to_outbox": to_outbox,
        "withdrawn": withdrawn,
        "part_states": parts or None,
        "request_key": _request_key(state.workspace, message.request_id) if message.request_id else None,
        "fingerprint": fingerprint,
        "body": message.SerializeToString(),
    }


async def request(queries: Queries, workspace: str, request_id: str) -> Request | None:
    row = await queries.row(_REQUEST, request_key=_request_key(workspace, request_id))
    if row is None:
        return None
    if row["body"] is None:
        return Request("", 0)
    (message,) = await with_delivery_states(queries, [row])
    return Request(row["conversation_id"], row["sequence"], row["agent_id"], row["fingerprint"], message)


async def pending(queries: Queries, state: State, through: int, limit: int) -> list[Pending]:
    rows = await queries.rows(
        _PENDING, conversation_id=state.id, answered_through=state.answered_through, through=through, limit=limit
    )
    return [Pending(_message(row), row["sequence"], row["address"], bool(row["to_outbox"])) for row in rows]


async def any_awaited(queries: Queries, state: State) -> bool:
    """Whether a call waits for the outcome of one of the conversation's messages."""
    return bool(await queries.row(_AWAITED, conversation_id=state.id, answered_through=state.answered_through, limit=1))


async def history(queries: Queries, family: list[State], through: int, limit: int) -> list[Placed]:
    """The last messages that were stored by then and are not waiting for an outcome, oldest first."""
    found: list[Placed] = []
    for state in family:
        rows = await queries.rows(
            _HISTORY, conversation_id=state.id, answered_through=state.answered_through, through=through, limit=limit
        )
        found += _placed(state, rows[::-1])
    return sorted(found)[-limit:] if len(family) > 1 else found


async def unsummarised(queries: Queries, family: list[State], limit: int) -> list[Placed]:
    """The oldest messages that no summary holds, and before which no reply can still be placed."""
    found: list[Placed] = []
    for state in family:
        rows = await queries.rows(
            _SETTLED,
            conversation_id=state.id,
            place=state.summary_place,
            sequence=state.summary_sequence,
            through=state.answered_through if state.turn_id or state.pending else state.clock,
            limit=limit,
        )
        found += _placed(state, rows)
    return sorted(found)[:limit]


def _placed(state: State, rows: Sequence[Row]) -> list[Placed]:
    id_ = state.id
    return [Placed((place, sequence), id_, Message.FromString(body)) for body, place, sequence, _ in rows]


async def page(
    queries: Queries, family: list[State], start: Position, limit: int, *, newest_first: bool
) -> list[tuple[Position, Message]]:
    rows: list[Row] = []
    for state in family:
        statement = _PAGE_BEFORE if newest_first else _PAGE_AFTER
        rows += await queries.rows(statement, conversation_id=state.id, place=start[0], sequence=start[1], limit=limit)
    rows = sorted(rows, key=_position, reverse=newest_first)[:limit]
    return list(zip(map(_position, rows), await with_delivery_states(queries, rows), strict=True))


def _position(row: Row) -> Position:
    return row["place"], row["sequence"]


async def conversations_of(queries: Queries, ids: list[str]) -> dict[str, str]:
    return {row["id"]: row["conversation_id"] for row in await queries.rows(_CONVERSATIONS_OF, ids=ids)}


async def lock_outgoing(transaction: Queries, workspace: str, ids: list[str]) -> list[tuple[Message, str, Owner]]:
    """The business's messages among these, each with its parts' states."""
    rows = await transaction.rows(_LOCK_OUTGOING, workspace=workspace, ids=ids)
    return [
        (_message(row), row["part_states"] or "", Owner(workspace, row["contact_id"] or "", row["conversation_id"]))
        for row in rows
    ]


async def save_parts(transaction: Queries, message: Message, parts: str) -> None:
    failed, body = delivery_states.has_failed(parts), message.SerializeToString()
    await transaction.run(_SET, id=message.id, part_states=parts, withdrawn=failed, body=body)


async def lock(transaction: Queries, id_: str) -> Message | None:
    row = await transaction.row(_LOCK, id=id_)
    return Message.FromString(row["body"]) if row and row["body"] else None


async def rewrite(transaction: Queries, message: Message) -> None:
    await transaction.run(_SET, id=message.id, body=message.SerializeToString())


async def withdraw(transaction: Queries, ids: list[str]) -> None:
    await transaction.run(_WITHDRAW, ids=ids)


async def erase(transaction: Queries, conversation_ids: list[str]) -> None:
    await transaction.run(_DELETE_REPLIES, ids=conversation_ids)
    await transaction.run(_BLANK, ids=conversation_ids)
