"""The channels service's tables. A `key` is a hash that stands for a service's id."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, MetaData, Table, Text, text

metadata = MetaData()
_WAITING: dict[str, Any] = {"postgresql_where": text("due_at IS NOT NULL"), "sqlite_where": text("due_at IS NOT NULL")}
_UNRECORDED: dict[str, Any] = {"postgresql_where": text("key IS NULL"), "sqlite_where": text("key IS NULL")}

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

# Which replica has a delivery, or until when it rests.
leases = Table(
    "channels_leases",
    metadata,
    Column("delivery_id", Text, primary_key=True),
    Column("holder", Text, nullable=False),
    Column("until", BigInteger, nullable=False),
    Column("tries", Integer, nullable=False, server_default="0"),
    Column("failure", Text),
)

# A row is written before its request leaves, and gets its key from the answer. Until then it has its text's digest.
sends = Table(
    "channels_sends",
    metadata,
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

paces = Table(
    "channels_paces",
    metadata,
    Column("name", Text, primary_key=True),
    Column("paid_at", BigInteger, nullable=False),
)

signs = Table(
    "channels_signs",
    metadata,
    Column("workspace", Text, primary_key=True),
    Column("connection", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("time", BigInteger, nullable=False),
    Column("detail", Text, nullable=False),
)
