"""The tables of files, and of the messages that use them."""

from sqlalchemy import BigInteger, Column, Index, LargeBinary, Table, Text

from ...runtime.database.columns import flag_column, number_column, text_column
from ..tables import metadata

# At `check_at`, a file that no conversation uses becomes `gone`: nobody gets it, and its bytes are to be deleted.
media = Table(
    "router_media",
    metadata,
    Column("id", Text, primary_key=True),
    *map(text_column, ("workspace", "mime_type", "file_name")),
    *map(number_column, ("size", "check_at")),
    flag_column("gone"),
    Index("router_media_check", "check_at"),
)
# A file's bytes, where there is no folder and no bucket.
media_pieces = Table(
    "router_media_pieces",
    metadata,
    Column("media_id", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True, autoincrement=False),
    Column("content", LargeBinary, nullable=False),
)
media_uses = Table(
    "router_media_uses",
    metadata,
    Column("media_id", Text, primary_key=True),
    Column("message_id", Text, primary_key=True),
    text_column("conversation_id"),
    Index("router_media_uses_conversation", "conversation_id"),
)
