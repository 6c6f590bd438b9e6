"""Marks the workspaces that are being deleted, and keeps their versions' numbers from being used again."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("config_workspaces", sa.Column("is_deleted", sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_table(
        "config_last_versions",
        sa.Column("name_hash", sa.Text, primary_key=True),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("create_time", sa.BigInteger, nullable=False),
    )
