"""What is known of each document, the work of embedding it, and its passages' vectors."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_SortedText = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _of_document() -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(["workspace", "sha256"], ["config_documents.workspace", "config_documents.sha256"])


def upgrade() -> None:
    op.create_table(
        "config_document_states",
        sa.Column("workspace", _SortedText, primary_key=True),
        sa.Column("sha256", sa.Text, primary_key=True),
        sa.Column("unread", sa.Text),
        sa.Column("is_published", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("unused_since", sa.BigInteger),
        _of_document(),
    )
    op.create_table(
        "config_embeddings",
        sa.Column("workspace", _SortedText, primary_key=True),
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("sha256", sa.Text, primary_key=True),
        sa.Column("path", sa.Text, primary_key=True),
        sa.Column("is_done", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("due_time", sa.BigInteger),
        sa.Column("attempts", sa.Integer, nullable=False, server_default="0"),
        sa.Column("error", sa.Text),
        sa.Column("lease", sa.Text),
        sa.Column("lease_end", sa.BigInteger, nullable=False, server_default="0"),
        _of_document(),
    )
    op.create_index("config_embeddings_by_due_time", "config_embeddings", ["due_time"])
    op.create_index("config_embeddings_by_lease_end", "config_embeddings", ["workspace", "lease_end"])
    op.create_table(
        "config_vectors",
        sa.Column("workspace", _SortedText, sa.ForeignKey("config_workspaces.name"), primary_key=True),
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("vector", sa.LargeBinary, nullable=False),
    )
