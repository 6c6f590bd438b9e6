"""Ends the pauses that have outlasted `resume_after`. A message or a reminder that comes first does so by itself."""

from contextlib import suppress

from sqlalchemy import BigInteger, bindparam, literal_column, select

from repasse.v1.config_pb2 import Version

from ...runtime.database import NOW, Database, among
from ...runtime.errors import NotFound
from ...team.names import id_of
from ..conversations.tables import conversations
from . import rules as queue
from .assignment import changing

c = conversations.c
_BATCH = 500
_OLD = (
    select(c.id)
    .where(c.workspace == bindparam("workspace"), c.pause_reason > literal_column("0"), c.agent_id == bindparam("root"))
    .where(c.paused_at <= NOW - bindparam("age", type_=BigInteger), c.queued_at.is_(None), c.assignee == "")
    .where(c.continued_in.is_(None), c.skips.is_(None), ~among(c.connection, "help_desks"))
    .limit(_BATCH)
)


async def end_some(database: Database, workspace: str, version: Version) -> None:
    names, file = version.names, version.file
    desks = [id_of(names.connections, one.name) for one in file.connections if one.HasField("chatwoot")]
    for root in (root for root in file.agents if root.HasField("resume_after")):
        which = {"root": id_of(names.agents, root.id), "age": root.resume_after.ToMicroseconds(), "help_desks": desks}
        for (id_,) in await database.rows(_OLD, workspace=workspace, **which):
            with suppress(NotFound):
                async with changing(database, workspace, id_) as (_, family):
                    queue.end_old_pause(family[0].state, version)
