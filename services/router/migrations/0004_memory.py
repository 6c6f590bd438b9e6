"""Background jobs, and a conversation's summary."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("router_conversations", sa.Column("summary", sa.Text))
    for name in ("summary_place", "summary_sequence"):
        op.add_column("router_conversations", sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("router_conversations", sa.Column("summary_asked_at", sa.BigInteger))
    op.create_table(
        "router_jobs",
        sa.Column("id", sa.Text, primary_key=True),
        *(
            sa.Column(name, sa.Text, nullable=False, server_default=sa.text("''"))
            for name in ("workspace", "kind", "subject")
        ),
        *(sa.Column(name, sa.BigInteger, nullable=False, server_default="0") for name in ("due_at", "attempts")),
    )
    op.create_index("router_jobs_due", "router_jobs", ["due_at"])
