"""Finds and deletes what is past a workspace's `retention`, a little at a time.

Messages have no index by age, which every turn would pay for. So a pass walks the workspace's contacts instead, and
looks at the start of each one's history.
"""

from typing import NamedTuple

from sqlalchemy import BigInteger, Select, and_, bindparam, delete, exists, func, or_, select, update

from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime.database import Database, Queries, among
from ...runtime.times import SECOND
from ...runtime.workspaces import is_sandbox
from ..approvals import rules as approvals
from ..conversations import storage as conversations
from ..conversations import tables as conversation_tables
from ..conversations.changes import Change
from ..conversations.messages import BLANK
from ..deliveries import storage as deliveries
from ..events import storage as events
from ..flags import storage as flags
from ..learning import examples
from ..media import storage as media
from ..media import tables as media_tables
from ..search import index as search_index
from ..summaries import storage as summaries
from ..turns import tables as turn_tables

_CONTACTS = 1_000
_CONVERSATIONS = 50
_MESSAGES = 500
# Longer than any channel repeats a webhook.
_REQUESTS_KEPT_FOR = 30 * 86_400 * SECOND

c, m, t, uses = (
    conversation_tables.conversations.c,
    conversation_tables.messages.c,
    turn_tables.turns.c,
    media_tables.media_uses.c,
)
_OWN = c.workspace == bindparam("workspace")
_BEFORE, _MEDIA_BEFORE = bindparam("before", type_=BigInteger), bindparam("media_before", type_=BigInteger)


def _last_of_next(limit: int) -> Select[tuple[str]]:
    following = select(c.contact_id).where(_OWN, c.contact_id > bindparam("after")).order_by(c.contact_id).limit(limit)
    return select(func.max(following.subquery().c.contact_id))


_LAST_OF_NEXT = _last_of_next(_CONTACTS)
# What waits for an outcome stays, whatever its age.
_SETTLED = or_(c.pending == 0, m.place <= c.answered_through)
_HAS_OLD_MESSAGES = exists().where(m.conversation_id == c.id, m.place < _BEFORE, _SETTLED)
_HAS_OLD_FILES = exists().where(
    uses.conversation_id == c.id, m.id == uses.message_id, m.place < _MEDIA_BEFORE, _SETTLED
)
# These can outlast a conversation's own messages: by a silent follow-up, a merge, or a summary that was being written.
_HAS_OLD_TURNS = exists().where(t.conversation_id == c.id, t.through < _BEFORE)
_HAS_OLD_WORDS = and_(
    c.last_message_at < _BEFORE, c.pending == 0, or_(c.preview != "", c.outputs != "", c.summary.is_not(None))
)
_SPAN = c.contact_id > bindparam("after"), c.contact_id <= bindparam("through")
_SOME = select(c.id).where(_OWN, c.skips.is_(None)).limit(_CONVERSATIONS)
_OF_CONTACTS = _SOME.where(*_SPAN, or_(_HAS_OLD_MESSAGES, _HAS_OLD_FILES, _HAS_OLD_TURNS, _HAS_OLD_WORDS))
_WITH_OWN_CLOCKS = select(c.id).where(_OWN, *_SPAN, c.skips.is_not(None))
_ENDED_JOBS = _SOME.where(c.contact_id.is_(None), c.pending == 0, c.turn_id.is_(None))
_OLD_JOBS = _ENDED_JOBS.where(c.last_message_at < _BEFORE)
_JOBS_WITH_OLD_FILES = _ENDED_JOBS.where(c.last_message_at < _MEDIA_BEFORE, _HAS_OLD_FILES)

_OLD = m.conversation_id == bindparam("own_id"), m.place < _BEFORE
_END_OF_BATCH = select(m.place).where(*_OLD).order_by(m.place).limit(1).offset(_MESSAGES)
_DELETE_REPLIES = delete(conversation_tables.messages).where(*_OLD, m.request_key.is_(None))
# Unlike an erased one, it keeps its place, which is its age.
_BLANK = update(conversation_tables.messages).where(*_OLD).values(BLANK)
_DELETE_TURNS = delete(turn_tables.turns).where(t.conversation_id == bindparam("own_id"), t.through < _BEFORE)
_END_USES = (
    delete(media_tables.media_uses)
    .where(uses.conversation_id == bindparam("own_id"), exists().where(m.id == uses.message_id, m.place < _BEFORE))
    .returning(uses.media_id)
)
_OLD_REQUESTS = select(m.id).where(m.conversation_id == "", m.place > 0, m.place < _BEFORE).limit(_MESSAGES)
_FORGET = delete(conversation_tables.messages).where(among(m.id, "ids"))


class Ages(NamedTuple):
    """In microseconds. 0 keeps for ever."""

    messages: int
    media: int
    jobs: int


def ages_in(file: WorkspaceFile) -> Ages:
    messages, media, one_off = (getattr(file.retention, name).ToMicroseconds() for name in Ages._fields)
    return Ages(messages, media, one_off or messages)


async def expire_some(database: Database, workspace: str, ages: Ages, after: str) -> str | None:
    """Goes on after a contact's id, and gives the id to go on after. None once the pass is over."""
    now = await events.clock(database)
    before, media_before, jobs_before = (age and now - age for age in ages)

    if not after and await _expire_one_offs(database, workspace, jobs_before, media_before):
        return after
    (through,) = await database.one(_LAST_OF_NEXT, workspace=workspace, after=after)
    if through:
        span = {"workspace": workspace, "after": after, "through": through}
        found = await database.rows(_OF_CONTACTS, **span, before=before, media_before=media_before)
        for (id_,) in found:
            await _trim(database, id_, before, media_before)
        # In a busy workspace something has always just expired, so only a full batch holds the pass back.
        if len(found) == _CONVERSATIONS:
            return after
        for (id_,) in await database.rows(_WITH_OWN_CLOCKS, **span) if is_sandbox(workspace) else ():
            await _trim(database, id_, before, media_before)
        return str(through)
    await _forget_requests(database, now)
    return None


async def _expire_one_offs(database: Database, workspace: str, before: int, media_before: int) -> bool:
    """Whether a batch was full."""
    for (id_,) in (old := await database.rows(_OLD_JOBS, workspace=workspace, before=before)):
        await _delete_one_off(database, id_)
    for (id_,) in (found := await database.rows(_JOBS_WITH_OLD_FILES, workspace=workspace, media_before=media_before)):
        await _trim(database, id_, 0, media_before)
    return _CONVERSATIONS in (len(old), len(found))


async def _trim(database: Database, conversation_id: str, before: int, media_before: int) -> None:
    while await _trim_batch(database, conversation_id, before, media_before):
        pass


async def _trim_batch(database: Database, conversation_id: str, before: int, media_before: int) -> bool:
    async with database.transaction() as transaction:
        if (state := await conversations.get(transaction, conversation_id, lock=True)) is None:
            return False
        before, media_before = (time and time + state.own_clock.offset for time in (before, media_before))
        if state.pending:
            before, media_before = (min(time, state.answered_through + 1) for time in (before, media_before))
        if end := await transaction.row(_END_OF_BATCH, own_id=state.id, before=before):
            before = end["place"] + 1
        await _delete_before(transaction, state.id, before, media_before)
        if not end and state.last_message_at < before:
            change = Change(state)
            change.state.preview, change.state.outputs, change.state.held_reply = "", "", None
            approvals.forget_ended(change.state)
            await change.write(transaction)
            await summaries.clear(transaction, state.id)
    return bool(end)


async def _delete_one_off(database: Database, conversation_id: str) -> None:
    async with database.transaction() as transaction:
        if state := await conversations.get(transaction, conversation_id, lock=True):
            await _delete_before(transaction, state.id, state.clock + 1, 0)
            for table in (deliveries, conversations):
                await table.erase(transaction, [state.id])


async def _delete_before(transaction: Queries, conversation_id: str, before: int, media_before: int) -> None:
    unused = await transaction.rows(_END_USES, own_id=conversation_id, before=max(before, media_before))
    if unused:
        await media.check_soon(transaction, [id_ for (id_,) in unused])
    for statement in (_DELETE_REPLIES, _BLANK, _DELETE_TURNS):
        await transaction.run(statement, own_id=conversation_id, before=before)
    for table in (search_index, flags):
        await table.delete_before(transaction, conversation_id, before)
    await examples.follow_messages(transaction, conversation_id)


async def _forget_requests(queries: Queries, now: int) -> None:
    while ids := [id_ for (id_,) in await queries.rows(_OLD_REQUESTS, before=now - _REQUESTS_KEPT_FOR)]:
        await queries.run(_FORGET, ids=ids)
