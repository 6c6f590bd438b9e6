"""Dated follow-ups, and the reason for a hand-over."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("router_conversations", sa.Column("schedule", sa.LargeBinary))
    op.add_column("router_conversations", sa.Column("scheduled_at", sa.BigInteger))
    op.add_column("router_conversations", sa.Column("hand_over_reason", sa.Text))
    scheduled = sa.text("scheduled_at IS NOT NULL")
    op.create_index(
        "router_conversations_scheduled",
        "router_conversations",
        ["scheduled_at"],
        postgresql_where=scheduled,
        sqlite_where=scheduled,
    )
