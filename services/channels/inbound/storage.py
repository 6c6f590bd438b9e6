"""The inbox: a job for each event that a webhook brought. Once it is done, only its id stays, to know a repeat by."""

from collections.abc import Iterable

from sqlalchemy import bindparam, delete, func, select

from repasse.internal.v1.channels_pb2 import Arrival

from ...runtime.database import NOW, Database, Queries
from ...runtime.jobs import Jobs
from ...runtime.times import SECOND
from ..tables import metadata
from .arrivals import content_in, key_of, name_of

JOB, JOB_WITH_FILES = "arrival", "download"
JOBS = Jobs(metadata, "channels", keep_finished=True)
KEPT_SECONDS = 8 * 86_400
"""Meta repeats a webhook for seven days."""

c = JOBS.table.c
_WAITS = c.due_at.is_not(None)
_COUNTS = select(c.subject, func.count()).where(c.workspace == bindparam("of"), _WAITS).group_by(c.subject)
_OF_SENDER = select(c.id).where(c.ordering_key == bindparam("sender")).limit(1)
# Adding nothing keeps the planner from walking every row by age.
_AGE = select(NOW - func.min(c.create_time + 0)).where(_WAITS)
_OLD = select(c.id).where(c.create_time < NOW - KEPT_SECONDS * SECOND, ~_WAITS).limit(5_000).correlate(None)
_FORGET = delete(JOBS.table).where(c.id.in_(_OLD))


def kind_of(arrival: Arrival) -> str:
    content = content_in(arrival)
    return JOB_WITH_FILES if content and any(file.locator for file in content.files) else JOB


async def add(database: Database, workspace: str, connection: str, arrivals: Iterable[Arrival]) -> None:
    """A repeat changes nothing. Each commits by itself: if one fails, the service sends the whole webhook again."""
    for arrival in arrivals:
        # A receipt waits for nothing, and holds nothing up.
        sender = None if arrival.HasField("receipt") else key_of(workspace, connection, arrival.contact.address)
        about = {"subject": connection, "ordering_key": sender, "position": arrival.time}
        id_ = key_of(workspace, connection, name_of(arrival))
        await JOBS.add(database, id_, workspace, kind_of(arrival), 0, body=arrival.SerializeToString(), **about)


async def has_any_from(queries: Queries, workspace: str, connection: str, address: str) -> bool:
    return await queries.row(_OF_SENDER, sender=key_of(workspace, connection, address)) is not None


async def waiting(queries: Queries, workspace: str) -> dict[str, int]:
    """By connection."""
    return {row[0]: row[1] for row in await queries.rows(_COUNTS, of=workspace)}


async def oldest_age(queries: Queries) -> float:
    return max(0, int((await queries.one(_AGE))[0] or 0)) / SECOND


async def forget_old(queries: Queries) -> None:
    await queries.run(_FORGET)
