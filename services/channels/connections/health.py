"""Each connection's health, which replicas pool in the database."""

import logging
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from ...runtime.database import Database
from ...runtime.errors import Unavailable
from ...runtime.tasks import Tasks
from ...runtime.times import SECOND
from ..inbound import storage as inbox
from . import storage
from .registry import ConnectionRegistry, LiveConnection

log = logging.getLogger(__name__)

HealthEvent = Literal["verified", "received", "forged", "sent", "fault"]
_NO_WRITES = "the database takes no writes, so webhooks are refused; is its disk full?"


class ConnectionHealth:
    def __init__(self, database: Database, registry: ConnectionRegistry, tasks: Tasks, tidy_seconds: float) -> None:
        self._database, self._registry = database, registry
        self._unwritten: dict[tuple[str, str, HealthEvent], str] = {}
        tasks.every(1, self.write)
        tasks.every(tidy_seconds, partial(storage.forget_old, database))

    def note(self, connection: LiveConnection, kind: HealthEvent, detail: str = "") -> None:
        """Written later, so that a flood of webhooks costs one write a second."""
        self._unwritten[connection.workspace, connection.id, kind] = detail

    def fault(self, connection: LiveConnection, what: str, why: object) -> None:
        """The service's words may name a contact, so the log has none of them. A flood is one line a second."""
        if not self._unwritten.get((workspace := connection.workspace, connection.id, "fault"), "").startswith(what):
            log.warning("%s/%s: %s; `repasse connections %s` says why", workspace, connection.name, what, workspace)
        self.note(connection, "fault", f"{what}: {connection.redacted(why)}")

    async def write(self) -> None:
        unwritten, self._unwritten = self._unwritten, {}
        for (workspace, connection, kind), detail in unwritten.items():
            if self._registry.knows(workspace):  # If not, it has just been deleted.
                await storage.note(self._database, workspace, connection, kind, detail)

    async def of(self, workspace: str) -> dict[str, dict[str, Any]]:
        with suppress(Unavailable):
            await self.write()
        waiting, found = await inbox.waiting(self._database, workspace), {}
        rows = await storage.of(self._database, workspace)
        for id_ in await self._registry.ids_in(workspace):
            if connection := await self._registry.find(workspace, id_):
                own = (row for row in rows if row["connection"] == id_)
                last = {row["kind"]: {"time": row["time"] / SECOND, "detail": row["detail"]} for row in own}
                trouble = connection.trouble or ("" if self._database.is_ready() else _NO_WRITES)
                found[connection.name] = {"trouble": trouble, "waiting": waiting.get(id_, 0), "last": last}
        return found
