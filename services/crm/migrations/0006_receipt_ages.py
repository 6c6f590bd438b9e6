"""Gives receipts an age, so that old ones can be deleted."""

from alembic import op
from sqlalchemy import BigInteger, Column

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("crm_receipts", Column("kept_since", BigInteger, nullable=False, server_default="0"))
    op.create_index("crm_receipts_by_age", "crm_receipts", ["kept_since"])
