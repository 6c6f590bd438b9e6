"""Each connection's health, which replicas pool in the database."""

import logging
from typing import Any, Literal

from ...runtime.database import Database
from ...runtime.times import SECOND
from ..inbound import storage as inbox
from . import storage
from .registry import Line, Lines

log = logging.getLogger(__name__)

Sign = Literal["verified", "received", "forged", "sent", "fault"]


class Health:
    def __init__(self, database: Database, lines: Lines) -> None:
        self._database, self._lines = database, lines
        self._unwritten: dict[tuple[str, str, Sign], str] = {}

    def note(self, line: Line, sign: Sign, detail: str = "") -> None:
        """Written later, so that a flood of webhooks costs one write a second."""
        self._unwritten[line.workspace, line.name, sign] = detail

    def fault(self, line: Line, what: str, why: object) -> None:
        """The service's words may name a contact, so the log has none of them."""
        log.warning("%s/%s: %s; `repasse connections %s` says why", line.workspace, line.name, what, line.workspace)
        self.note(line, "fault", f"{what}: {line.fit_to_show(why)}")

    async def write(self) -> None:
        unwritten, self._unwritten = self._unwritten, {}
        for (workspace, connection, sign), detail in unwritten.items():
            await storage.note(self._database, workspace, connection, sign, detail)

    async def of(self, workspace: str) -> dict[str, dict[str, Any]]:
        await self.write()
        waiting, found = await inbox.waiting(self._database, workspace), {}
        rows = await storage.of(self._database, workspace)
        for name in await self._lines.names_in(workspace):
            if line := await self._lines.find(workspace, name):
                own = (row for row in rows if row["connection"] == name)
                last = {row["kind"]: {"time": row["time"] / SECOND, "detail": row["detail"]} for row in own}
                found[name] = {"trouble": line.trouble, "waiting": waiting.get(name, 0), "last": last}
        return found
