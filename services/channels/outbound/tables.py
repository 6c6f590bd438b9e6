"""The tables of sends and of rate limits. A `key` is a hash that stands for a service's id."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Table, Text

from ...runtime.database.columns import number_column, partial_index, text_column
from ..tables import metadata

# A delivery's failed tries, and why it was given up, if it was: it must not be tried again before the router is told.
failures = Table(
    "channels_failures",
    metadata,
    Column("delivery_id", Text, primary_key=True),
    Column("detail", Text, nullable=False),
    number_column("tries"),
    text_column("workspace"),
    Column("create_time", BigInteger, nullable=False),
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
    Column("in_flight_until", BigInteger, nullable=False, server_default="0"),
    Column("digest", Text),
    Column("key", Text),
    Column("create_time", BigInteger, nullable=False),
    Index("channels_sends_by_part", "part"),
    Index("channels_sends_by_key", "key"),
    Index("channels_sends_by_age", "create_time"),
    partial_index("channels_sends_unrecorded", "workspace", "connection", where="key IS NULL"),
)
rate_limits = Table(
    "channels_rate_limits",
    metadata,
    Column("name", Text, primary_key=True),
    Column("paid_at", BigInteger, nullable=False),
    text_column("workspace"),
)
