"""The channels service's tables. A `key` is a hash that stands for a service's id."""

from typing import Any

from sqlalchemy import BigInteger, Column, Index, Integer, LargeBinary, MetaData, Table, Text, text

metadata = MetaData()
_WAITING: dict[str, Any] = {"postgresql_where": text("due_at IS NOT NULL"), "sqlite_where": text("due_at IS NOT NULL")}

# Once it is handed on, a row keeps only its key, by which a repeat is known.
inbox = Table(
    "channels_inbox",
    metadata,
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
