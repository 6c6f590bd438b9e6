"""Keeps the ids of a file's rows beside the draft and each version."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    for table in ("config_drafts", "config_versions"):
        op.add_column(table, sa.Column("row_ids", sa.Text))
