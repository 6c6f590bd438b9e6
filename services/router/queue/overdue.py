"""Announces each wait for a person that has outlasted `staff_within`, once."""

from sqlalchemy import BigInteger, bindparam, select, text, update

from repasse.v1.config_pb2 import Version

from ...runtime.database import NOW, Database
from ...runtime.times import SECOND
from ...team import agents
from ...team.names import id_of
from ..conversations import storage as conversations
from ..conversations import tables
from ..events import payloads
from ..events.storage import Owner

c = tables.conversations.c
_BATCH = 500
_IS_OVERDUE = (
    text(tables.QUEUED),
    c.queued_at <= NOW - bindparam("age", type_=BigInteger),
    c.overdue_wait != c.queued_at,
)
_OVERDUE = (
    select(c.id)
    .where(c.workspace == bindparam("workspace"), c.agent_id == bindparam("root"), *_IS_OVERDUE)
    .order_by(c.queued_at)
    .limit(_BATCH)
)
_MARK = update(tables.conversations).where(c.id == bindparam("own_id"), *_IS_OVERDUE).values(overdue_wait=c.queued_at)
_MARK = _MARK.returning(c.id)


async def announce_some(database: Database, workspace: str, version: Version) -> None:
    for root in filter(agents.staff_within, version.file.agents):
        age, root_id = int(agents.staff_within(root) * SECOND), id_of(version.names.agents, root.id)
        for (id_,) in await database.rows(_OVERDUE, workspace=workspace, root=root_id, age=age):
            async with database.transaction() as transaction:
                if await transaction.row(_MARK, own_id=id_, age=age):
                    state = await conversations.get(transaction, id_)
                    assert state is not None
                    owner = Owner(workspace, state.contact_id or "", id_)
                    owner.emit(transaction, "conversation.overdue", **payloads.of_overdue(state))
