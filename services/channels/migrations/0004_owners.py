"""Says whose each failure and each rate limit is. The rows that it finds are forgotten within an hour."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for table in ("channels_failures", "channels_rate_limits"):
        op.add_column(table, sa.Column("workspace", sa.Text, nullable=False, server_default=sa.text("''")))
