"""Who needs a person, who has them, and who paused the AI. The router fills these in for what is paused already."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_TABLE = "router_conversations"
_QUEUED = "queued_at IS NOT NULL AND continued_in IS NULL"
_FILTERED = "unread", "pause_reason"
_INDEXES = {
    "queue": (["workspace", "queued_at", "id", *_FILTERED], _QUEUED),
    "queue_of": (["workspace", "assignee", "queued_at", "id", *_FILTERED], _QUEUED),
    "unread": (["workspace", "last_message_at", "id", "assignee", "pause_reason"], "unread AND continued_in IS NULL"),
    "assigned": (
        ["workspace", "assignee", "last_message_at", "id", *_FILTERED],
        "assignee <> '' AND continued_in IS NULL",
    ),
    "behind": (
        ["last_message_at"],
        "(seen_pause <> pause_reason"
        " OR (pause_reason > 0 OR queued_at IS NOT NULL) AND seen_message_at <> last_message_at"
        " OR continued_in IS NOT NULL AND (queued_at IS NOT NULL OR unread OR assignee <> ''))",
    ),
}


def upgrade() -> None:
    op.add_column(_TABLE, sa.Column("queued_at", sa.BigInteger))
    op.add_column(_TABLE, sa.Column("unread", sa.Boolean, nullable=False, server_default=sa.false()))
    for name in ("queue_reason", "seen_pause", "seen_message_at"):
        op.add_column(_TABLE, sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    for name in ("assignee", "paused_by", "pause_key_id"):
        op.add_column(_TABLE, sa.Column(name, sa.Text, nullable=False, server_default=sa.text("''")))
    for name, (columns, condition) in _INDEXES.items():
        where = sa.text(condition)
        op.create_index(f"{_TABLE}_{name}", _TABLE, columns, postgresql_where=where, sqlite_where=where)
