"""The last time that each kind of thing happened on a connection, which is its health."""

from collections.abc import Sequence

from sqlalchemy import (
    BigInteger,
    Column,
    Table,
    Text,
    bindparam,
    delete,
    select,
)

from ...runtime.database import NOW, Queries, Row, insert
from ...runtime.times import SECOND
from ..tables import metadata

health_events = Table(
    "channels_health",
    metadata,
    Column("workspace", Text, primary_key=True),
    Column("connection", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("time", BigInteger, nullable=False),
    Column("detail", Text, nullable=False),
)

_NEW = insert(health_events).values(time=NOW)
_NOTE = _NEW.on_conflict_do_update(
    index_elements=list(health_events.primary_key), set_={"time": NOW, "detail": _NEW.excluded.detail}
)
_OF = select(health_events).where(health_events.c.workspace == bindparam("workspace"))
# A service's words might name someone.
_FORGET = delete(health_events).where(health_events.c.detail != "", health_events.c.time < NOW - 86_400 * SECOND)


async def note(queries: Queries, workspace: str, connection: str, kind: str, detail: str) -> None:
    await queries.run(_NOTE, workspace=workspace, connection=connection, kind=kind, detail=detail)


async def of(queries: Queries, workspace: str) -> Sequence[Row]:
    return await queries.rows(_OF, workspace=workspace)


async def forget_old(queries: Queries) -> None:
    await queries.run(_FORGET)
