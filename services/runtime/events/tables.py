"""The two tables in which a service keeps its events."""

from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Column, ColumnElement, Index, Integer, LargeBinary, MetaData, Table, Text, text

from ..database import NOW, greatest


class EventTables(NamedTuple):
    events: Table
    """A row holds what one transaction did to one contact. `position` is that of the last of its `size` events."""
    heads: Table
    """How far each workspace's events are numbered and deleted. The row with no name is the whole service's."""


def event_tables(metadata: MetaData, service: str) -> EventTables:
    name, unnumbered = f"{service}_events", text("position IS NULL")
    events = Table(
        name,
        metadata,
        # It is drawn under the lock of the conversation or contact, and so gives the order of their events.
        Column("serial", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("workspace", Text, nullable=False),
        Column("contact_id", Text, nullable=False),
        Column("create_time", BigInteger, nullable=False, server_default=NOW),
        Column("size", Integer, nullable=False),
        Column("body", LargeBinary, nullable=False),
        Column("position", BigInteger),
        Index(f"{name}_unnumbered", "serial", postgresql_where=unnumbered, sqlite_where=unnumbered),
        Index(f"{name}_order", "workspace", "position"),
        Index(f"{name}_contact", "contact_id"),
    )
    heads = Table(
        f"{service}_event_heads",
        metadata,
        Column("workspace", Text, primary_key=True),
        Column("head", BigInteger, nullable=False, server_default="0"),
        Column("deleted_through", BigInteger, nullable=False, server_default="0"),
        Column("sweep_at", BigInteger, nullable=False, server_default="0"),
    )
    return EventTables(events, heads)


def restored_head(stored: Any, new: Any) -> dict[str, ColumnElement[Any]]:
    """A head never goes back, so what is numbered after a restore is past every cursor."""
    return {"head": greatest(stored.head, new.head), "deleted_through": new.deleted_through}
