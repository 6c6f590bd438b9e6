"""The tags that a workspace uses most, which agents are shown so that they do not coin their own."""

import time
from dataclasses import dataclass

from sqlalchemy import bindparam, func, select

from ...runtime.cache import Cache
from ...runtime.database import Database
from ...runtime.tasks import Tasks
from ...runtime.versions import KEPT_SECONDS
from .tables import contact_tags, tags

FRESH_SECONDS = 60.0
_MAX_TAGS = 30
_SAMPLE = 5_000

# Only the newest contacts' tags are counted, so the cost does not grow with the workspace.
_given = (
    select(contact_tags.c.tag)
    .where(contact_tags.c.workspace == bindparam("workspace"))
    .order_by(contact_tags.c.contact_id.desc())
    .limit(_SAMPLE)
    .subquery()
)
# A tag that one contact has may name that person.
_top = (
    select(_given.c.tag).group_by(_given.c.tag).having(func.count() > 1).order_by(func.count().desc(), _given.c.tag)
).limit(_MAX_TAGS)
_USUAL = (
    select(tags.c.name).where(tags.c.workspace == bindparam("workspace"), tags.c.key.in_(_top)).order_by(tags.c.key)
)


@dataclass
class _Count:
    names: list[str]
    made: float


class UsualTags:
    """Only a version's first call waits for the count. Later ones take the last, and renew it in the background."""

    def __init__(self, database: Database, tasks: Tasks) -> None:
        self._database, self._tasks = database, tasks
        self._counts = Cache[tuple[str, int], _Count](
            lambda key: self._count(key[0]), size=10_000, seconds=KEPT_SECONDS
        )

    async def of(self, workspace: str, version: int) -> list[str]:
        """By its version too, so that a workspace which takes a deleted one's name gets none of its tags."""
        count = await self._counts.get((workspace, version))
        if time.monotonic() - count.made > FRESH_SECONDS:
            count.made = time.monotonic()
            self._tasks.start(self._renew(workspace, count))
        return count.names

    async def _count(self, workspace: str) -> _Count:
        return _Count([row[0] for row in await self._database.rows(_USUAL, workspace=workspace)], time.monotonic())

    async def _renew(self, workspace: str, count: _Count) -> None:
        count.names = (await self._count(workspace)).names
