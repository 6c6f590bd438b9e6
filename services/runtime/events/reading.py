"""Reads a workspace's events in order, from a position."""

from collections.abc import Iterator, Sequence

from sqlalchemy import bindparam, exists, func, select

from repasse.internal.v1.events_pb2 import EventPage, StoredEvents
from repasse.v1.events_pb2 import Event

from ..database import Database, Row, among
from ..errors import FailedPrecondition
from .numbering import Numbering
from .writing import Writer

OLDEST, NEXT = -1, -2
"""In place of a position: before the oldest event that is kept, and before the next to happen."""


class Reader:
    def __init__(self, database: Database, writer: Writer) -> None:
        self._database = database
        self.numbering = Numbering(database, writer)
        events, heads = writer.tables
        own = events.c.workspace == bindparam("workspace")
        self._bounds = select(
            func.coalesce(func.max(heads.c.deleted_through), 0),
            func.coalesce(func.max(heads.c.head), 0),
            exists().where(own, events.c.position.is_(None)),
        ).where(heads.c.workspace == bindparam("workspace"))
        between = events.c.position > bindparam("after"), events.c.position <= bindparam("head")
        rows = select(events).where(*between).order_by(events.c.position).limit(bindparam("limit"))
        self._of_workspace, self._of_contacts = rows.where(own), rows.where(among(events.c.contact_id, "ids"))

    async def read(self, workspace: str, after: int, limit: int, contact_ids: Sequence[str] = ()) -> EventPage:
        """Whatever was committed before the call is in this page or a later one. The contacts are the workspace's."""
        deleted_through, head, unnumbered = await self._database.one(self._bounds, workspace=workspace)
        if unnumbered:
            await self.numbering.catch_up()
            deleted_through, head, _ = await self._database.one(self._bounds, workspace=workspace)
        start = {OLDEST: deleted_through, NEXT: head}.get(after, after)
        page = EventPage(start=start, end=max(start, head))
        if start >= head:
            return page
        whose: dict[str, object] = {"ids": list(contact_ids)} if contact_ids else {"workspace": workspace}
        statement = self._of_contacts if contact_ids else self._of_workspace
        rows = await self._database.rows(statement, after=start, head=head, limit=limit, **whose)
        # Asked after the rows were read, so that a deletion in between is seen.
        if (
            after != OLDEST
            and not contact_ids
            and (await self._database.one(self._bounds, workspace=workspace))[0] > start
        ):
            raise FailedPrecondition(
                "cursor: events after it are older than `retention.events`, and were deleted; "
                "read what you need afresh, and start again with an empty cursor or `now`",
                reason="CURSOR_EXPIRED",
            )
        for position, event in _unpack(rows, start):
            page.events.append(event)
            page.positions.append(position)
            if len(page.events) == limit:
                page.end = position
                break
        return page


def _unpack(rows: Sequence[Row], after: int) -> Iterator[tuple[int, Event]]:
    for row in rows:
        for position, event in enumerate(
            StoredEvents.FromString(row["body"]).events, row["position"] - row["size"] + 1
        ):
            if position > after:
                event.workspace, event.contact_id = row["workspace"], row["contact_id"]
                event.create_time.FromMicroseconds(row["create_time"])
                yield position, event
