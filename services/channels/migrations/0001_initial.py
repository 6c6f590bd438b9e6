"""The first tables."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, Text, text

revision = "0001"
down_revision = None

_WAITING: dict[str, Any] = {"postgresql_where": text("due_at IS NOT NULL"), "sqlite_where": text("due_at IS NOT NULL")}
_UNRECORDED: dict[str, Any] = {"postgresql_where": text("key IS NULL"), "sqlite_where": text("key IS NULL")}


def upgrade() -> None:
    op.create_table(
        "channels_inbox",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("key", Text, nullable=False),
        Column("workspace", Text, nullable=False),
        Column("connection", Text, nullable=False),
        Column("sender", Text),
        Column("sent_at", BigInteger, nullable=False),
        Column("create_time", BigInteger, nullable=False),
        Column("due_at", BigInteger),
        Column("tries", Integer, nullable=False, server_default="0"),
        Column("body", LargeBinary),
        Index("channels_inbox_by_key", "key", unique=True),
        Index("channels_inbox_by_age", "create_time"),
        Index("channels_inbox_due", "workspace", "due_at", **_WAITING),
        Index("channels_inbox_by_sender", "sender", "sent_at", "id", **_WAITING),
    )
    op.create_table(
        "channels_leases",
        Column("delivery_id", Text, primary_key=True),
        Column("holder", Text, nullable=False),
        Column("until", BigInteger, nullable=False),
        Column("tries", Integer, nullable=False, server_default="0"),
        Column("failure", Text),
    )
    op.create_table(
        "channels_sends",
        Column("id", Text, primary_key=True),
        Column("workspace", Text, nullable=False),
        Column("connection", Text, nullable=False),
        Column("delivery_id", Text, nullable=False),
        Column("part", Text, nullable=False),
        Column("is_last", Boolean, nullable=False),
        Column("holder", Text, nullable=False),
        Column("digest", Text),
        Column("key", Text),
        Column("create_time", BigInteger, nullable=False),
        Index("channels_sends_by_part", "part"),
        Index("channels_sends_by_key", "key"),
        Index("channels_sends_by_age", "create_time"),
        Index("channels_sends_unrecorded", "workspace", "connection", **_UNRECORDED),
    )
    op.create_table(
        "channels_paces",
        Column("name", Text, primary_key=True),
        Column("paid_at", BigInteger, nullable=False),
    )
    op.create_table(
        "channels_signs",
        Column("workspace", Text, primary_key=True),
        Column("connection", Text, primary_key=True),
        Column("kind", Text, primary_key=True),
        Column("time", BigInteger, nullable=False),
        Column("detail", Text, nullable=False),
    )
