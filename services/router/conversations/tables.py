"""Conversations and their messages. `state.py` explains a conversation's columns."""

from sqlalchemy import BigInteger, Column, Index, LargeBinary, Table, Text

from ...runtime.database.columns import flag_column, number_column, partial_index, text_column
from ..tables import metadata

# SQLite uses a partial index only for a query that spells its condition alike.
QUEUED = "queued_at IS NOT NULL AND continued_in IS NULL"
UNREAD = "unread AND continued_in IS NULL"
ASSIGNED = "assignee <> '' AND continued_in IS NULL"
STRANDED = "continued_in IS NOT NULL AND (queued_at IS NOT NULL OR unread OR assignee <> '')"
UNINDEXED = "indexed_at < clock AND contact_id IS NOT NULL"
# At the end of an index, these let a list with several filters pass over a conversation without reading its row.
_FILTERED = "unread", "pause_reason"
conversations = Table(
    "router_conversations",
    metadata,
    Column("id", Text, primary_key=True),
    *map(text_column, ("workspace", "agent_id", "channel", "connection", "address", "preview", "variables", "outputs")),
    text_column("thread"),
    Column("contact_id", Text),
    Column("continued_in", Text),
    flag_column("continues_others"),
    *map(number_column, ("pause_reason", "clock", "last_message_at", "contact_sent_at", "pending", "answered_through")),
    Column("waiting_since", BigInteger),
    *map(number_column, ("answer_at", "fence", "lease_until", "turn_through", "turn_version", "turn_claims")),
    Column("turn_id", Text),
    flag_column("turn_follows_up"),
    Column("turn_result", LargeBinary),
    Column("awaited_model", Text),
    Column("parked_at", BigInteger),
    Column("checkpoint", LargeBinary),
    Column("follow_up_at", BigInteger),
    *map(number_column, ("followed_up_move", "cap_since", "cap_turns", "message_count", "cost_micros", "paused_at")),
    flag_column("business_wrote"),
    Column("schedule", LargeBinary),
    Column("scheduled_at", BigInteger),
    Column("hand_over_reason", Text),
    Column("summary", Text),
    *map(number_column, ("summary_place", "summary_sequence")),
    Column("summary_asked_at", BigInteger),
    Column("queued_at", BigInteger),
    number_column("queue_reason"),
    # The `queued_at` of the last wait that was announced as overdue.
    number_column("overdue_wait"),
    flag_column("unread"),
    Column("held_reply", LargeBinary),
    Column("approvals", LargeBinary),
    Column("approval_at", BigInteger),
    Column("stand_ins", LargeBinary),
    flag_column("calls_writing_tools"),
    # The `clock` at which all its messages were in the search index.
    number_column("indexed_at"),
    *map(text_column, ("assignee", "paused_by", "pause_key_id")),
    # Where it is set, `lease_until` and `due_at` are by the database's clock, and other times by the conversation's.
    Column("skips", Text),
    Column("due_at", BigInteger),
    Index(
        "router_conversations_contact",
        *("workspace", "contact_id", "agent_id", "channel", "connection", "thread"),
        unique=True,
    ),
    partial_index(
        "router_conversations_recent",
        *("workspace", "last_message_at", "id"),
        where="contact_id IS NOT NULL AND continued_in IS NULL",
    ),
    partial_index("router_conversations_paused", "workspace", "last_message_at", "id", where="pause_reason > 0"),
    partial_index("router_conversations_due", "due_at", where="due_at IS NOT NULL"),
    partial_index("router_conversations_pending", "workspace", where="pending > 0"),
    partial_index(
        "router_conversations_awaiting", "workspace", "awaited_model", "parked_at", where="awaited_model IS NOT NULL"
    ),
    partial_index("router_conversations_one_off", "workspace", "last_message_at", where="contact_id IS NULL"),
    partial_index("router_conversations_merged", "continued_in", where="continued_in IS NOT NULL"),
    partial_index("router_conversations_queue", "workspace", "queued_at", "id", *_FILTERED, where=QUEUED),
    partial_index(
        "router_conversations_queue_of", "workspace", "assignee", "queued_at", "id", *_FILTERED, where=QUEUED
    ),
    partial_index(
        "router_conversations_unread", "workspace", "last_message_at", "id", "assignee", "pause_reason", where=UNREAD
    ),
    partial_index(
        "router_conversations_assigned", "workspace", "assignee", "last_message_at", "id", *_FILTERED, where=ASSIGNED
    ),
    partial_index("router_conversations_approvals", "workspace", "approval_at", "id", where="approval_at IS NOT NULL"),
    partial_index("router_conversations_stranded", "workspace", where=STRANDED),
    partial_index("router_conversations_unindexed", "workspace", "id", where=UNINDEXED),
)
# History is ordered by (place, sequence). A message's place is its own sequence number, and a reply's is that of the
# last message that it answers, so a reply comes before the messages that arrived while it was being written.
messages = Table(
    "router_messages",
    metadata,
    Column("id", Text, primary_key=True),
    *map(text_column, ("conversation_id", "address")),
    *map(number_column, ("place", "sequence", "author")),
    flag_column("to_outbox"),
    # Keeps it out of prompts: it was held back, or its delivery failed.
    flag_column("withdrawn"),
    # A digit for each of its deliveries, which `deliveries/states.py` explains.
    Column("part_states", Text),
    # A hash of the workspace and the request id. It is all that an erasure leaves, so that a redelivery is known.
    Column("request_key", LargeBinary),
    Column("fingerprint", LargeBinary),
    Column("body", LargeBinary),
    # Set only on what an erasure leaves, which has no conversation to say whose it is.
    Column("workspace", Text),
    Index("router_messages_request", "request_key", unique=True),
    Index("router_messages_history", "conversation_id", "place", "sequence"),
)
