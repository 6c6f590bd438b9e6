"""A workspace's rows in channels. Nothing calls this service, so it finds out by itself that one was deleted."""

import time

from sqlalchemy import select, union

from ..runtime.database import Database
from ..runtime.database.ownership import Ownership
from ..runtime.tasks import Tasks
from ..runtime.versions import Versions
from .connections.registry import ConnectionRegistry
from .tables import metadata

OWNERSHIP = Ownership(metadata)

_SECONDS = 0.25
_SETTLING_SECONDS = 60
"""A send that was under way may write its outcome for so long."""
_SEARCH_SECONDS = 86_400


class Purger:
    def __init__(self, database: Database, versions: Versions, registry: ConnectionRegistry, tasks: Tasks) -> None:
        self._database, self._versions, self._registry = database, versions, registry
        self._search_at = 0.0
        tasks.every(_SECONDS, self._purge)

    async def _purge(self) -> None:
        """The search finds those that were deleted while no replica ran."""
        gone = self._registry.gone
        if time.monotonic() >= self._search_at:
            every = union(*(select(table.c.workspace) for table in OWNERSHIP.tables))
            gone.update(name for (name,) in await self._database.rows(every) if name)
            self._search_at = time.monotonic() + _SEARCH_SECONDS
        for name in list(gone):
            if await self._versions.is_gone(name) and await OWNERSHIP.purge(self._database, name):
                self._search_at = min(self._search_at, time.monotonic() + _SETTLING_SECONDS)
            else:
                gone.discard(name)
