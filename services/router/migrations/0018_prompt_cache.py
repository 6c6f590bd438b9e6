"""Counts a conversation's messages from now on, and what providers' caches save and cost."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    for table, name in (
        ("router_conversations", "message_count"),
        ("router_ledger", "cache_discount_nanos"),
        ("router_ledger", "cache_premium_nanos"),
    ):
        op.add_column(table, sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
