"""The outbox's table."""

from sqlalchemy import Column, Index, LargeBinary, Table, Text

from ...runtime.database.columns import flag_column, number_column, partial_index, text_column
from ..tables import metadata

deliveries = Table(
    "router_deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    *map(text_column, ("workspace", "conversation_id", "channel", "connection")),
    *map(number_column, ("sequence", "offer_at", "offers")),
    flag_column("from_agent"),
    # Until `offer_at`, nobody is sending it.
    flag_column("postponed"),
    Column("body", LargeBinary, nullable=False),
    Index("router_deliveries_order", "conversation_id", "sequence", unique=True),
    Index("router_deliveries_offer", "workspace", "offer_at"),
    Index("router_deliveries_channel", "workspace", "channel", "connection", "offer_at"),
    Index("router_deliveries_age", "sequence"),
    Index("router_deliveries_connection", "workspace", "connection", "offer_at"),
    partial_index("router_deliveries_expiry", "workspace", "connection", "sequence", where="connection <> ''"),
)
