"""Lets a sandbox's version say that tools which write are really called."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column(
        "config_versions", sa.Column("call_writing_tools", sa.Boolean, nullable=False, server_default=sa.false())
    )
