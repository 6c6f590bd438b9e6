"""The search index: an entry for each message, and a posting for each of its words.

Neither database's own full-text index serves. PostgreSQL's gives matches in no order, so a common word would cost as
much as all its messages. SQLite's keeps the words of deleted rows.
"""

from sqlalchemy import BigInteger, Column, ForeignKey, Index, Table

from ...runtime.database.columns import number_column, text_column
from ..tables import metadata

# `id` is the message's time, or the next microsecond that is free. So a word's postings are in order of time.
entries = Table(
    "router_search_entries",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    *map(text_column, ("conversation_id", "message_id")),
    number_column("place"),
    Index("router_search_entries_message", "conversation_id", "place"),
    sqlite_with_rowid=False,
)
postings = Table(
    "router_search_postings",
    metadata,
    Column("word", BigInteger, primary_key=True),
    Column("entry_id", BigInteger, ForeignKey(entries.c.id, ondelete="CASCADE"), primary_key=True),
    Index("router_search_postings_entry", "entry_id"),
    sqlite_with_rowid=False,
)
