"""Gives each conversation in a sandbox its own say on the tools that write."""

import sqlalchemy as sa
from alembic import op

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    op.add_column(
        "router_conversations", sa.Column("calls_writing_tools", sa.Boolean, nullable=False, server_default=sa.false())
    )
