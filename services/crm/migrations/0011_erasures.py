"""Keeps the ids of erased contacts, so that a restore does not bring them back."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "crm_erasures",
        sa.Column("workspace", sa.Text, primary_key=True),
        sa.Column("contact_id", sa.Text, primary_key=True),
    )
