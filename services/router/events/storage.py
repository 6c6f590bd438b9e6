"""The router's events. A step of a conversation uses `Change.emit`, and any other transaction `add`."""

from typing import NamedTuple

from sqlalchemy import select

from ...runtime.database import NOW, Queries
from ...runtime.events.writing import Writer, new_event
from .. import tables

WRITER = Writer(tables.events)
_CLOCK = select(NOW)


def add(
    transaction: Queries, workspace: str, type_: str, *, contact_id: str = "", conversation_id: str = "", **data: str
) -> None:
    """It is stored with the commit. `data` holds ids and names."""
    WRITER.add(transaction, workspace, new_event(type_, conversation_id, **data), contact_id)


async def clock(queries: Queries) -> int:
    return int((await queries.one(_CLOCK))[0])


class Owner(NamedTuple):
    """Whose a message or a delivery is."""

    workspace: str
    contact_id: str
    conversation_id: str

    def emit(self, transaction: Queries, type_: str, **data: str) -> None:
        WRITER.add(transaction, self.workspace, new_event(type_, self.conversation_id, **data), self.contact_id)
