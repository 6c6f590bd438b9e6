"""Has many conversations' follow-ups looked at, a statement at a time."""

from sqlalchemy import BigInteger, Text, bindparam, literal_column, select, tuple_, update

from ...runtime.database import NOW, Queries, among
from ...runtime.paging import LARGEST_NUMBER
from ...runtime.times import SECOND
from ..conversations.tables import conversations

c = conversations.c
_BATCH = 1_000
_ZERO = literal_column("0", BigInteger)
_IDLE = c.turn_id.is_(None), c.pending == _ZERO, c.skips.is_(None)


_RECENT = (
    select(c.last_message_at, c.id)
    .where(c.workspace == bindparam("workspace"), c.contact_id.is_not(None), c.continued_in.is_(None))
    .where(c.last_message_at > NOW - bindparam("within", type_=BigInteger))
    .where(tuple_(c.last_message_at, c.id) < tuple_(bindparam("time", type_=BigInteger), bindparam("id", type_=Text)))
    .order_by(c.last_message_at.desc(), c.id.desc())
    .limit(_BATCH)
)
# By then every replica knows the current version. A conversation that is locked or busy plans its own follow-up.
_SOON = NOW + literal_column(str(SECOND), BigInteger)
_SILENT = select(c.id).where(among(c.id, "ids"), among(c.agent_id, "agent_ids"), *_IDLE, c.pause_reason == _ZERO)
_WAKE = (
    update(conversations)
    .where(c.id.in_(_SILENT.with_for_update(skip_locked=True)))
    .values(follow_up_at=_SOON, due_at=_SOON)
    .returning(c.id)
)


async def wake_silent(queries: Queries, workspace: str, agent_ids: list[str], within: int) -> int:
    """Has the follow-ups of these roots' recent conversations planned again, and counts them."""
    woken, time, id_ = 0, LARGEST_NUMBER, ""
    while rows := await queries.rows(_RECENT, workspace=workspace, within=within, time=time, id=id_):
        woken += len(await queries.rows(_WAKE, ids=[row["id"] for row in rows], agent_ids=agent_ids))
        time, id_ = rows[-1]
    return woken
