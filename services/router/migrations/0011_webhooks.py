"""How far each webhook has got."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

_NUMBERS = "since edited_at revision router_position crm_position failures failing_since retry_at succeeded_at"


def upgrade() -> None:
    op.create_table(
        "router_webhooks",
        sa.Column("id", sa.Text, primary_key=True),
        *(sa.Column(name, sa.BigInteger, nullable=False, server_default="0") for name in _NUMBERS.split()),
        sa.Column("failure", sa.Text, nullable=False, server_default=sa.text("''")),
        sa.Column("disabled", sa.Boolean, nullable=False, server_default=sa.false()),
    )
