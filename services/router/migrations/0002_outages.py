"""Turns that wait for a provider, and indexes that keep the outbox's queries flat."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("router_conversations", sa.Column("awaited_model", sa.Text))
    op.add_column("router_conversations", sa.Column("parked_at", sa.BigInteger))
    op.add_column("router_conversations", sa.Column("progress", sa.LargeBinary))
    waiting = sa.text("awaited_model IS NOT NULL")
    op.create_index(
        "router_conversations_awaiting",
        "router_conversations",
        ["workspace", "awaited_model", "parked_at"],
        postgresql_where=waiting,
        sqlite_where=waiting,
    )
    op.create_index("router_deliveries_channel", "router_deliveries", ["workspace", "channel", "offer_at"])
    op.create_index("router_deliveries_age", "router_deliveries", ["sequence"])
