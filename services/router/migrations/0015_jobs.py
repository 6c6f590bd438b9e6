"""Gives jobs a fence and an order, makes a workspace's maintenance one of them, and an offer a delivery's lease."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

_INDEXES = {"due": ["due_at"], "next": ["workspace", "due_at"], "order": ["ordering_key", "position", "create_time"]}


def upgrade() -> None:
    for name in ("fence", "position", "create_time"):
        op.add_column("router_jobs", sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("router_jobs", sa.Column("ordering_key", sa.Text))
    op.add_column("router_jobs", sa.Column("body", sa.LargeBinary))
    op.drop_index("router_jobs_due", "router_jobs")
    for name, columns in _INDEXES.items():
        where = sa.text(f"{'ordering_key' if name == 'order' else 'due_at'} IS NOT NULL")
        op.create_index(f"router_jobs_{name}", "router_jobs", columns, postgresql_where=where, sqlite_where=where)
    op.execute(
        "INSERT INTO router_jobs (id, workspace, kind) "
        "SELECT 'job_maintenance_' || name, name, 'maintenance' FROM router_workspaces"
    )
    op.create_table(
        "router_move_cursors",
        sa.Column("workspace", sa.Text, primary_key=True),
        sa.Column("position", sa.BigInteger, nullable=False, server_default="0"),
    )
    # Both are times. Reading an hour's moves again does no harm.
    op.execute("INSERT INTO router_move_cursors SELECT name, upkeep_at - 3600000000 FROM router_workspaces")
    op.drop_table("router_workspaces")
    op.add_column("router_deliveries", sa.Column("postponed", sa.Boolean, nullable=False, server_default=sa.false()))
    # A connection's delivery was offered over and over during one try, and now each offer is a try.
    op.execute("UPDATE router_deliveries SET offers = 1 WHERE connection <> '' AND offers > 1")
