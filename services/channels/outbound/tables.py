"""The tables of sends and of rate limits. A `key` is a hash that stands for a service's id."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text, text

from ..tables import metadata

_UNRECORDED: dict[str, Any] = {"postgresql_where": text("key IS NULL"), "sqlite_where": text("key IS NULL")}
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
rate_limits = Table(
    "channels_rate_limits",
    metadata,
    Column("name", Text, primary_key=True),
    Column("paid_at", BigInteger, nullable=False),
)
