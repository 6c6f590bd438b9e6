"""Makes the work of embedding a table of jobs."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_INDEXES = {"due": ["due_at"], "next": ["workspace", "due_at"], "order": ["ordering_key", "position", "create_time"]}


def upgrade() -> None:
    op.create_table(
        "config_jobs",
        sa.Column("id", sa.Text, primary_key=True),
        *(
            sa.Column(name, sa.Text, nullable=False, server_default=sa.text("''"))
            for name in ("workspace", "kind", "subject")
        ),
        *(
            sa.Column(name, sa.BigInteger, nullable=False, server_default="0")
            for name in ("attempts", "fence", "position", "create_time", "due_at")
        ),
        sa.Column("ordering_key", sa.Text),
        sa.Column("body", sa.LargeBinary),
    )
    for name, columns in _INDEXES.items():
        where = sa.text(f"{'ordering_key' if name == 'order' else 'due_at'} IS NOT NULL")
        op.create_index(f"config_jobs_{name}", "config_jobs", columns, postgresql_where=where, sqlite_where=where)
    op.execute(
        "INSERT INTO config_jobs (id, workspace, kind, ordering_key, attempts, position, due_at) "
        "SELECT workspace || '\n' || model || '\n' || sha256 || '\n' || path, "
        "workspace, 'embedding', workspace, attempts, due_time, due_time "
        "FROM config_embeddings WHERE due_time IS NOT NULL AND NOT is_done"
    )
    for index in ("due_time", "lease_end"):
        op.drop_index(f"config_embeddings_by_{index}", "config_embeddings")
    for column in ("due_time", "attempts", "lease", "lease_end"):
        op.drop_column("config_embeddings", column)
