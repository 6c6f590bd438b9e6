"""Files' rows, and which conversations use each. A row is there before its bytes are, and until they are gone."""

from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, bindparam, delete, exists, insert, or_, select, update

from repasse.v1.router_pb2 import Message

from ...runtime.database import NOW, NewRow, Queries, among, greatest
from ...runtime.times import SECOND
from ..conversations.tables import conversations
from .tables import media, media_uses

UPLOAD_PREFIX = "media_"
UNUSED_SECONDS = 86_400
"""How long an upload waits for a message to name it."""
_HOLD_SECONDS = 3_600
_RETRY_SECONDS = 60
# A sweep that runs as retention ends a file's last use can miss that.
_RECHECK_SECONDS = 7 * 86_400

c, uses = media.c, media_uses.c
_COLUMNS = c.id, c.workspace, c.mime_type, c.file_name, c.size
_LATER = NOW + bindparam("wait", type_=BigInteger)
_OWN = c.workspace == bindparam("home"), among(c.id, "ids"), ~c.gone
_ADD = insert(media).values(check_at=_LATER)
_FIND = select(*_COLUMNS).where(*_OWN)
_HOLD = update(media).where(*_OWN).values(check_at=greatest(c.check_at, _LATER)).returning(*_COLUMNS)
_USED_IN = select(uses.media_id).where(among(uses.conversation_id, "ids"))
_OF_CONVERSATION = select(*_COLUMNS).where(c.id.in_(_USED_IN), ~c.gone).order_by(c.id)
_IS_USED = exists().where(uses.media_id == c.id, conversations.c.id == uses.conversation_id).correlate(media)
_PAGE = select(*_COLUMNS).where(c.id > bindparam("after"), ~c.gone).order_by(c.id).limit(500)
_STILL_USED = select(c.id).where(c.id == bindparam("id"), ~c.gone, _IS_USED)
_IS_DUE = c.check_at <= NOW
_DUE = select(c.id).where(_IS_DUE).order_by(c.check_at).limit(bindparam("limit"))
_ERASED = _DUE.where(c.check_at == 0)
_CONDEMNED = select(*_COLUMNS).where(c.gone, c.check_at <= _LATER, c.workspace == bindparam("home"))
_KEEP = update(media).where(among(c.id, "ids"), _IS_DUE, ~c.gone, _IS_USED).values(check_at=_LATER)
_CONDEMN = (
    update(media)
    .where(among(c.id, "ids"), _IS_DUE, or_(c.gone, ~_IS_USED))
    .values(gone=True, check_at=_LATER)
    .returning(*_COLUMNS)
)
_RELEASE = update(media).where(c.id.in_(_USED_IN)).values(check_at=0, gone=or_(c.gone, ~_IS_USED))
_CHECK_NOW = update(media).where(among(c.id, "ids")).values(check_at=NOW)
_END_USES = delete(media_uses).where(among(uses.conversation_id, "ids"))
_DELETE_USES = delete(media_uses).where(uses.media_id == bindparam("id"))
_DELETE = delete(media).where(c.id == bindparam("id"))


class Media(NamedTuple):
    id: str
    workspace: str
    mime_type: str
    file_name: str
    size: int


async def add(queries: Queries, file: Media) -> None:
    await queries.run(_ADD, **file._asdict(), wait=UNUSED_SECONDS * SECOND)


async def find(queries: Queries, workspace: str, ids: Sequence[str]) -> dict[str, Media]:
    return {row["id"]: Media(*row) for row in await queries.rows(_FIND, home=workspace, ids=list(ids))}


async def hold(queries: Queries, workspace: str, ids: Sequence[str]) -> dict[str, Media]:
    """As `find`, and no sweep takes them before a message that is on its way is stored."""
    rows = await queries.rows(_HOLD, home=workspace, ids=list(ids), wait=_HOLD_SECONDS * SECOND)
    return {row["id"]: Media(*row) for row in rows}


def new_uses(conversation_id: str, message: Message) -> list[NewRow]:
    ids = {attachment.media_id for attachment in message.attachments if attachment.media_id.startswith(UPLOAD_PREFIX)}
    return [
        (media_uses, {"media_id": id_, "message_id": message.id, "conversation_id": conversation_id}) for id_ in ids
    ]


async def of_conversation(queries: Queries, conversation_id: str) -> list[Media]:
    return [Media(*row) for row in await queries.rows(_OF_CONVERSATION, ids=[conversation_id])]


async def every(queries: Queries) -> AsyncIterator[Media]:
    after = ""
    while rows := await queries.rows(_PAGE, after=after):
        for row in rows:
            yield Media(*row)
        after = rows[-1]["id"]


async def is_used(queries: Queries, id_: str) -> bool:
    return await queries.row(_STILL_USED, id=id_) is not None


async def erase(transaction: Queries, conversation_ids: list[str]) -> None:
    """After the conversations' own rows. Their files are now due, and those that no other uses are gone."""
    await transaction.run(_RELEASE, ids=conversation_ids)
    await transaction.run(_END_USES, ids=conversation_ids)


async def check_soon(transaction: Queries, ids: list[str]) -> None:
    await transaction.run(_CHECK_NOW, ids=ids)


async def due(queries: Queries, limit: int, *, only_erased: bool) -> list[str]:
    return [row["id"] for row in await queries.rows(_ERASED if only_erased else _DUE, limit=limit)]


async def condemn(queries: Queries, ids: list[str]) -> list[Media]:
    """Of those that are due, gives the ones whose bytes must go. They come due again unless `forget` follows."""
    await queries.run(_KEEP, ids=ids, wait=_RECHECK_SECONDS * SECOND)
    return [Media(*row) for row in await queries.rows(_CONDEMN, ids=ids, wait=_RETRY_SECONDS * SECOND)]


async def condemned(queries: Queries, workspace: str) -> list[Media]:
    """Those whose bytes a sweep is deleting, or has failed to."""
    return [Media(*row) for row in await queries.rows(_CONDEMNED, home=workspace, wait=_RETRY_SECONDS * SECOND)]


async def forget(queries: Queries, id_: str) -> None:
    await queries.run(_DELETE_USES, id=id_)
    await queries.run(_DELETE, id=id_)
