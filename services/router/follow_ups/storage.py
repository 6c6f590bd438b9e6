"""Has many conversations' follow-ups planned again, and keeps how far the CRM's moves have been read."""

from sqlalchemy import BigInteger, Column, Table, Text, bindparam, literal_column, select, tuple_, update

from ...runtime.database import NOW, Queries, among, greatest, insert
from ...runtime.database.columns import number_column
from ...runtime.paging import LARGEST_NUMBER
from ...runtime.times import SECOND
from ..conversations.tables import conversations
from ..tables import metadata

move_cursors = Table(
    "router_move_cursors", metadata, Column("workspace", Text, primary_key=True), number_column("position")
)
_CURSOR = select(move_cursors.c.position).where(move_cursors.c.workspace == bindparam("workspace"))
_NEW_CURSOR = insert(move_cursors)
_SAVE_CURSOR = _NEW_CURSOR.on_conflict_do_update(
    index_elements=["workspace"], set_={"position": greatest(move_cursors.c.position, _NEW_CURSOR.excluded.position)}
)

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


async def move_cursor(queries: Queries, workspace: str) -> int:
    """A position in the CRM's events."""
    row = await queries.row(_CURSOR, workspace=workspace)
    return row[0] if row else 0


async def save_move_cursor(queries: Queries, workspace: str, position: int) -> None:
    await queries.run(_SAVE_CURSOR, workspace=workspace, position=position)
