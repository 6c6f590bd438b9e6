"""Appends events, at no round trip of their own, and erases a contact's."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sqlalchemy import Table, delete

from repasse.internal.v1.events_pb2 import StoredEvents
from repasse.v1.events_pb2 import Event

from ..database import NOW, NewRow, Queries, among, greatest, insert
from ..ids import new_id
from .tables import EventTables


def new_event(type_: str, conversation_id: str = "", /, **data: str) -> Event:
    """`data` holds ids and names, and nothing that a contact or a model wrote. Empty values are left out."""
    particulars = {key: value for key, value in data.items() if value}
    return Event(id=new_id("evt"), type=type_, conversation_id=conversation_id, data=particulars)


def _row(table: Table, workspace: str, contact_id: str, events: Sequence[Event]) -> NewRow:
    body = StoredEvents(events=events).SerializeToString()
    return table, {"workspace": workspace, "contact_id": contact_id, "size": len(events), "body": body}


class _PendingEvents:
    def __init__(self) -> None:
        self.events: dict[tuple[Table, str, str], list[Event]] = defaultdict(list)

    def rows(self) -> Iterator[NewRow]:
        return (_row(*whose, events) for whose, events in self.events.items() if events)


class Writer:
    def __init__(self, tables: EventTables) -> None:
        self.tables = events, heads = tables
        whole = insert(heads).values(workspace="")
        held = whole.on_conflict_do_update(index_elements=["workspace"], set_={"head": heads.c.head})
        self._lock = held.returning(greatest(heads.c.head, NOW))
        self._erase = delete(events).where(among(events.c.contact_id, "ids"))

    def add(self, transaction: Queries, workspace: str, event: Event, contact_id: str = "") -> None:
        """It is stored with the commit, along with any number of others."""
        self.gathered(transaction, workspace, contact_id).append(event)

    def gathered(self, transaction: Queries, workspace: str, contact_id: str) -> list[Event]:
        """The events that the transaction will store for a contact, to be added to."""
        transaction.announce(workspace)
        return transaction.deferred_inserts(_PendingEvents).events[self.tables.events, workspace, contact_id]

    def new_row(self, workspace: str, contact_id: str, events: Sequence[Event]) -> NewRow:
        """For `update_and_insert`. Whoever writes it announces the workspace."""
        return _row(self.tables.events, workspace, contact_id, events)

    async def lock(self, transaction: Queries) -> int:
        """Whoever numbers or deletes events holds this, and no later lock. Gives a position that no event is past."""
        return int((await transaction.one(self._lock))[0])

    async def erase(self, transaction: Queries, contact_ids: list[str]) -> None:
        """Must be the transaction's last statement."""
        await self.lock(transaction)
        await transaction.run(self._erase, ids=contact_ids)
