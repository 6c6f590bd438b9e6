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

signs = Table(
    "channels_signs",
    metadata,
    Column("workspace", Text, primary_key=True),
    Column("connection", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("time", BigInteger, nullable=False),
    Column("detail", Text, nullable=False),
)

_NEW = insert(signs).values(time=NOW)
_NOTE = _NEW.on_conflict_do_update(
    index_elements=list(signs.primary_key), set_={"time": NOW, "detail": _NEW.excluded.detail}
)
_OF = select(signs).where(signs.c.workspace == bindparam("workspace"))
# A service's words might name someone.
_FORGET = delete(signs).where(signs.c.detail != "", signs.c.time < NOW - 86_400 * SECOND)


async def note(queries: Queries, workspace: str, connection: str, kind: str, detail: str) -> None:
    await queries.run(_NOTE, workspace=workspace, connection=connection, kind=kind, detail=detail)


async def of(queries: Queries, workspace: str) -> Sequence[Row]:
    return await queries.rows(_OF, workspace=workspace)


async def forget_old(queries: Queries) -> None:
    await queries.run(_FORGET)
