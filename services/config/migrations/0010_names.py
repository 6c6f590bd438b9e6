"""Gives a version the names that its root agents and connections have had."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("config_versions", sa.Column("names", sa.LargeBinary))
