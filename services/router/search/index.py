"""Keeps the search index. No turn writes to it: a job does, and a search first adds what is new.

A conversation is indexed under its row's lock, which erasure, retention and edits take too.
"""

import asyncio
from collections.abc import Sequence

from sqlalchemy import BigInteger, bindparam, delete, exists, select, text, update

from repasse.v1.router_pb2 import Message

from ...runtime.database import Database, Queries, Row, among
from ...runtime.database.batches import batch, insert_batch
from ...runtime.database.ownership import OWNER
from ..conversations.tables import UNINDEXED, conversations, messages
from .rules import text_of, words_of
from .tables import entries, postings

# A batch holds its conversations, and on SQLite the whole database, for some tens of milliseconds.
_CONVERSATIONS, _MESSAGES, _CHARS = 25, 200, 20_000
_LOCKED_SECONDS = 0.05

c, m, e = conversations.c, messages.c, entries.c
_UNINDEXED = select(c.id).where(c.workspace == OWNER, text(UNINDEXED)).order_by(c.id).limit(_CONVERSATIONS)
# Waiting for one, such as one that is being erased, would keep the others' turns waiting too.
_LOCK = select(c.id).where(among(c.id, "ids")).order_by(c.id).with_for_update(skip_locked=True)
_HAS_AN_ENTRY = exists().where(e.conversation_id == m.conversation_id, e.place == m.place, e.message_id == m.id)
_NEW = (
    select(m.id, m.conversation_id, m.place, m.sequence, m.body)
    .join(conversations, c.id == m.conversation_id)
    .where(among(c.id, "ids"), m.sequence > c.indexed_at, ~_HAS_AN_ENTRY)
    .order_by(c.id)
    .limit(_MESSAGES)
)
_ADD_ENTRIES = (
    insert_batch(entries, "message_id", "conversation_id", "place", "id")
    .on_conflict_do_nothing()
    .returning(e.message_id, e.id)
)
_ADD_POSTINGS = insert_batch(postings, "word", "entry_id")
_MARK = update(conversations).where(among(c.id, "ids")).values(indexed_at=c.clock)
_UNMARK = update(conversations).values(indexed_at=0)
_UNMARK_ONE, _UNMARK_ALL = _UNMARK.where(c.id == bindparam("own_id")), _UNMARK.where(c.workspace == OWNER)
_OWN = delete(entries).where(e.conversation_id == bindparam("own_id"))
_DELETE_ONE = _OWN.where(e.message_id == bindparam("message"))
_DELETE_BEFORE = _OWN.where(e.place < bindparam("before", type_=BigInteger))
_ERASE = delete(entries).where(among(e.conversation_id, "ids"))


async def add_some(database: Database, workspace: str) -> bool:
    """Says whether more may be left."""
    if not (due := [id_ for (id_,) in await database.rows(_UNINDEXED, owner=workspace)]):
        return False
    async with database.transaction() as transaction:
        ids = [id_ for (id_,) in await transaction.rows(_LOCK, ids=due)]
        rows, room = await transaction.rows(_NEW, ids=ids), _CHARS
        words: dict[str, set[int]] = {}
        for row in rows:
            words[row["id"]] = words_of(workspace, said := text_of(Message.FromString(row["body"])))
            if (room := room - len(said)) < 0:
                break
        added = await _add_entries(transaction, rows[: len(words)])
        new = sorted((word, entry_id) for id_, entry_id in added.items() for word in words[id_])
        await transaction.run(_ADD_POSTINGS, batch=batch(new))
        is_cut = room < 0 or len(rows) == _MESSAGES
        finished = ids[: ids.index(rows[len(words) - 1]["conversation_id"])] if is_cut else ids
        await transaction.run(_MARK, ids=finished)
    if not ids:
        await asyncio.sleep(_LOCKED_SECONDS)
    return len(finished) < len(due) or len(due) == _CONVERSATIONS


async def _add_entries(transaction: Queries, rows: Sequence[Row]) -> dict[str, int]:
    """Gives each message's entry."""
    added: dict[str, int] = {}
    later = 0
    while rows := [row for row in rows if row["id"] not in added]:
        new = ((row["id"], row["conversation_id"], row["place"], row["sequence"] + later) for row in rows)
        added |= {row["message_id"]: row["id"] for row in await transaction.rows(_ADD_ENTRIES, batch=batch(new))}
        later += 1
    return added


async def renew(transaction: Queries, conversation_id: str, message_id: str) -> None:
    """For a message whose words change. It locks the conversation."""
    await transaction.run(_UNMARK_ONE, own_id=conversation_id)
    await transaction.run(_DELETE_ONE, own_id=conversation_id, message=message_id)


async def rebuild(transaction: Queries, workspace: str) -> None:
    await transaction.run(_UNMARK_ALL, owner=workspace)


async def delete_before(transaction: Queries, conversation_id: str, before: int) -> None:
    await transaction.run(_DELETE_BEFORE, own_id=conversation_id, before=before)


async def erase(transaction: Queries, conversation_ids: list[str]) -> None:
    await transaction.run(_ERASE, ids=conversation_ids)
