"""The table of turns that have ended."""

from sqlalchemy import Column, Index, LargeBinary, Table, Text

from ...runtime.database.columns import number_column, partial_index, text_column
from ..tables import metadata

# A turn is the outcome of the contact's messages whose sequence numbers are in (after, through].
turns = Table(
    "router_turns",
    metadata,
    Column("id", Text, primary_key=True),
    *map(text_column, ("workspace", "conversation_id")),
    *map(number_column, ("after", "through", "ended_at")),
    Column("body", LargeBinary, nullable=False),
    Column("trail", LargeBinary),
    # What it read, for a replay. It expires with the trail.
    Column("recording", LargeBinary),
    Index("router_turns_messages", "conversation_id", "through", unique=True),
    partial_index("router_turns_trails", "workspace", "ended_at", where="trail IS NOT NULL"),
)
