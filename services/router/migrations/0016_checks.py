"""Gives a conversation its held reply and its approvals."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.add_column("router_conversations", sa.Column("held_reply", sa.LargeBinary))
    op.add_column("router_conversations", sa.Column("approvals", sa.LargeBinary))
    op.add_column("router_conversations", sa.Column("approval_at", sa.BigInteger))
    columns, where = ["workspace", "approval_at", "id"], sa.text("approval_at IS NOT NULL")
    op.create_index(
        "router_conversations_approvals", "router_conversations", columns, postgresql_where=where, sqlite_where=where
    )
