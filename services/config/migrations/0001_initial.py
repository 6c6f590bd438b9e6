"""Workspaces, drafts, versions, keys, secrets and documents."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_SortedText = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _workspace(*, primary_key: bool = True) -> sa.Column[str]:
    owner = sa.ForeignKey("config_workspaces.name")
    return sa.Column("workspace", _SortedText, owner, primary_key=primary_key, nullable=False)


def upgrade() -> None:
    op.create_table(
        "config_workspaces",
        sa.Column("name", _SortedText, primary_key=True),
        sa.Column("is_sandbox", sa.Boolean, nullable=False),
        sa.Column("current_version", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("create_time", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "config_drafts",
        _workspace(),
        sa.Column("etag", sa.Text, nullable=False),
        sa.Column("update_time", sa.BigInteger, nullable=False),
        sa.Column("file", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "config_versions",
        _workspace(),
        sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("source", sa.Integer, nullable=False),
        sa.Column("comment", sa.Text, nullable=False),
        sa.Column("create_time", sa.BigInteger, nullable=False),
        sa.Column("file", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "config_api_keys",
        sa.Column("id", _SortedText, primary_key=True),
        _workspace(primary_key=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("hash", sa.Text, nullable=False),
        sa.Column("hint", sa.Text, nullable=False),
        sa.Column("create_time", sa.BigInteger, nullable=False),
        sa.Column("revoke_time", sa.BigInteger),
    )
    op.create_index("config_api_keys_by_hash", "config_api_keys", ["hash"], unique=True)
    op.create_index("config_api_keys_by_workspace", "config_api_keys", ["workspace", "id"])
    op.create_table(
        "config_secrets",
        _workspace(),
        sa.Column("name", _SortedText, primary_key=True),
        sa.Column("update_time", sa.BigInteger, nullable=False),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "config_documents",
        _workspace(),
        sa.Column("sha256", sa.Text, primary_key=True),
        sa.Column("pages", sa.LargeBinary, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
