"""Marks the waits that were announced as overdue, and says whose an erased message's hash is."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    op.add_column("router_conversations", sa.Column("overdue_wait", sa.BigInteger, nullable=False, server_default="0"))
    # Or the upgrade would announce every old wait at once.
    op.execute("UPDATE router_conversations SET overdue_wait = queued_at WHERE queued_at IS NOT NULL")
    op.add_column("router_messages", sa.Column("workspace", sa.Text))
