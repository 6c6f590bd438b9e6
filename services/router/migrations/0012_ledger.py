"""The ledger, and the warnings that were given about caps."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

_CALLS = ("cost_nanos", "model_calls", "unpriced_calls", "reported_calls")
_TOKENS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_tokens")


def upgrade() -> None:
    op.create_table(
        "router_ledger",
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("workspace", "period")),
        *(sa.Column(name, sa.Text, nullable=False, server_default=sa.text("''")) for name in ("agent", "model")),
        sa.Column("line", sa.Text, primary_key=True),
        *(sa.Column(name, sa.BigInteger, nullable=False, server_default="0") for name in (*_CALLS, *_TOKENS)),
    )
    op.create_table(
        "router_cap_marks",
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("workspace", "month", "type")),
        sa.Column("cap_micros", sa.BigInteger, primary_key=True, autoincrement=False),
    )
