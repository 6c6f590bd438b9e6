"""Adds the search index, which a job then fills, flags, turns' recordings, and a sandbox's stand-ins."""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"


def _number(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False, server_default="0")


def _text(name: str) -> sa.Column[str]:
    return sa.Column(name, sa.Text, nullable=False, server_default=sa.text("''"))


def upgrade() -> None:
    op.add_column("router_turns", sa.Column("recording", sa.LargeBinary))
    op.add_column("router_conversations", sa.Column("stand_ins", sa.LargeBinary))
    op.add_column("router_conversations", _number("indexed_at"))
    where = sa.text("indexed_at < clock AND contact_id IS NOT NULL")
    op.create_index(
        "router_conversations_unindexed",
        "router_conversations",
        ["workspace", "id"],
        postgresql_where=where,
        sqlite_where=where,
    )
    op.create_table(
        "router_search_entries",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        *map(_text, ("conversation_id", "message_id")),
        _number("place"),
        sa.Index("router_search_entries_message", "conversation_id", "place"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "router_search_postings",
        sa.Column("word", sa.BigInteger, primary_key=True),
        sa.Column(
            "entry_id", sa.BigInteger, sa.ForeignKey("router_search_entries.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Index("router_search_postings_entry", "entry_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "router_flags",
        sa.Column("id", sa.Text, primary_key=True),
        *map(_text, ("workspace", "conversation_id", "resolved_by")),
        *map(_number, ("place", "kind", "create_time", "resolve_time")),
        sa.Column("is_open", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.Index("router_flags_list", "workspace", "is_open", "kind", "create_time"),
        sa.Index("router_flags_conversation", "conversation_id", "place"),
    )
