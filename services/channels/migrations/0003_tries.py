"""Counts a delivery's failed tries, apart from the times that it only waited."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("channels_failures", sa.Column("tries", sa.BigInteger, nullable=False, server_default="0"))
