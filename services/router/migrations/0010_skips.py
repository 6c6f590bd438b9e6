"""The time that a sandbox's conversation has skipped."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("router_conversations", sa.Column("skips", sa.Text))
