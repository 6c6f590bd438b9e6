"""Makes the inbox a table of jobs, and leaves a delivery's lease to the router."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_INDEXES = {"due": ["due_at"], "next": ["workspace", "due_at"], "order": ["ordering_key", "position", "create_time"]}


def upgrade() -> None:
    op.rename_table("channels_paces", "channels_rate_limits")
    op.rename_table("channels_signs", "channels_health")
    op.create_table(
        "channels_jobs",
        sa.Column("id", sa.Text, primary_key=True),
        *(
            sa.Column(name, sa.Text, nullable=False, server_default=sa.text("''"))
            for name in ("workspace", "kind", "subject")
        ),
        *(
            sa.Column(name, sa.BigInteger, nullable=False, server_default="0")
            for name in ("attempts", "fence", "position", "create_time")
        ),
        sa.Column("ordering_key", sa.Text),
        sa.Column("body", sa.LargeBinary),
        sa.Column("due_at", sa.BigInteger),
        sa.Index("channels_jobs_age", "create_time"),
    )
    op.execute(
        "INSERT INTO channels_jobs (id, workspace, kind, subject, attempts, position, create_time, "
        "ordering_key, body, due_at) "
        "SELECT key, workspace, 'arrival', connection, tries, sent_at, create_time, sender, body, due_at "
        "FROM channels_inbox"
    )
    for name, columns in _INDEXES.items():
        where = sa.text(f"{'ordering_key' if name == 'order' else 'due_at'} IS NOT NULL")
        op.create_index(f"channels_jobs_{name}", "channels_jobs", columns, postgresql_where=where, sqlite_where=where)
    op.drop_table("channels_inbox")
    op.drop_column("channels_sends", "holder")
    op.add_column("channels_sends", sa.Column("in_flight_until", sa.BigInteger, nullable=False, server_default="0"))
    op.create_table(
        "channels_failures",
        sa.Column("delivery_id", sa.Text, primary_key=True),
        sa.Column("detail", sa.Text, nullable=False),
        sa.Column("create_time", sa.BigInteger, nullable=False),
    )
    op.execute(
        "INSERT INTO channels_failures SELECT delivery_id, failure, until FROM channels_leases WHERE failure <> ''"
    )
    op.drop_table("channels_leases")
