"""The router's events. A step of a conversation uses `Change.emit`, and any other transaction `add`."""

from ...runtime.database import Queries
from ...runtime.events.writing import Writer, new_event
from . import tables

WRITER = Writer(tables.events)


def add(
    transaction: Queries, workspace: str, type_: str, *, contact_id: str = "", conversation_id: str = "", **data: str
) -> None:
    """It is stored with the commit. `data` holds ids and names."""
    WRITER.add(transaction, workspace, new_event(type_, conversation_id, **data), contact_id)
