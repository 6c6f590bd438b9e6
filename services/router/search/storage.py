"""Finds the entries that have all of some words, newest first, with a bounded amount of work."""

from collections.abc import Sequence

from sqlalchemy import BigInteger, bindparam, func, select

from ...runtime.database import Queries, Row, among
from ..conversations.tables import conversations, messages
from .tables import entries, postings

_STRIDE = 1_000
_MAX_STRIDES = 20

p, other = postings.c, postings.alias("other").c
_NEWEST = (
    select(p.entry_id)
    .where(p.word == bindparam("word", type_=BigInteger))
    .where(p.entry_id >= bindparam("start", type_=BigInteger), p.entry_id < bindparam("end", type_=BigInteger))
    .order_by(p.entry_id.desc())
    .limit(bindparam("limit"))
)
_END_OF_STRIDE = _NEWEST.limit(1).offset(_STRIDE - 1)
_HELD = select(func.count()).where(among(other.word, "words"), other.entry_id == p.entry_id).scalar_subquery()
_WITH_ALL = _NEWEST.where(bindparam("count", type_=BigInteger) == _HELD)
c, m = conversations.c, messages.c
_FOUND = (
    select(entries.c.id, m.body, m.withdrawn, m.part_states, c.contact_id, c.address)
    .add_columns(func.coalesce(c.continued_in, c.id).label("conversation_id"))
    .join_from(entries, messages, m.id == entries.c.message_id)
    .join(conversations, c.id == m.conversation_id)
    .where(among(entries.c.id, "ids"), c.workspace == bindparam("workspace"))
    .order_by(entries.c.id.desc())
)


async def find(queries: Queries, words: list[int], start: int, end: int, limit: int) -> tuple[list[int], int | None]:
    """Some entries' ids, and the `end` from which to go on, if there may be more."""
    if len(words) == 1:
        found = [id_ for (id_,) in await queries.rows(_NEWEST, word=words[0], start=start, end=end, limit=limit + 1)]
        return found[:limit], found[limit - 1] if len(found) > limit else None
    found = []
    for _ in range(_MAX_STRIDES):
        floor, rarest = await _next_stride(queries, words, start, end)
        stride = {"word": rarest, "start": floor, "end": end, "limit": limit + 1 - len(found)}
        found += (id_ for (id_,) in await queries.rows(_WITH_ALL, **stride, words=words, count=len(words)))
        if len(found) > limit:
            return found[:limit], found[limit - 1]
        if (end := floor) == start:
            return found, None
    return found, end


async def _next_stride(queries: Queries, words: list[int], start: int, end: int) -> tuple[int, int]:
    """The word whose next postings reach furthest back is the rarest here. Gives how far, and the word."""
    reaches = []
    for word in words:
        if (last := await queries.row(_END_OF_STRIDE, word=word, start=start, end=end)) is None:
            return start, word
        reaches.append((last[0], word))
    return min(reaches)


async def messages_of(queries: Queries, workspace: str, ids: list[int]) -> Sequence[Row]:
    return await queries.rows(_FOUND, workspace=workspace, ids=ids)
