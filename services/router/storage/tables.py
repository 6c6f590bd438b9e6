"""The router's tables. `rules/state.py` explains a conversation's columns."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Index, LargeBinary, MetaData, Table, Text, false, text

from ...runtime.events.tables import event_tables
from ...team.spending import Counts

metadata = MetaData()
events = event_tables(metadata, "router")


def _number(name: str) -> Column[Any]:
    return Column(name, BigInteger, nullable=False, server_default="0")


def _text(name: str) -> Column[Any]:
    return Column(name, Text, nullable=False, server_default=text("''"))


def _flag(name: str) -> Column[Any]:
    return Column(name, Boolean, nullable=False, server_default=false())


def _partial(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, postgresql_where=text(where), sqlite_where=text(where))


# SQLite uses a partial index only for a query that spells its condition alike.
QUEUED = "queued_at IS NOT NULL AND continued_in IS NULL"
UNREAD = "unread AND continued_in IS NULL"
ASSIGNED = "assignee <> '' AND continued_in IS NULL"
STRANDED = "continued_in IS NOT NULL AND (queued_at IS NOT NULL OR unread OR assignee <> '')"
# At the end of an index, these let a list with several filters pass over a conversation without reading its row.
_FILTERED = "unread", "pause_reason"

conversations = Table(
    "router_conversations",
    metadata,
    Column("id", Text, primary_key=True),
    *map(_text, ("workspace", "agent_id", "channel", "connection", "address", "preview", "variables", "outputs")),
    Column("contact_id", Text),
    Column("continued_in", Text),
    _flag("continues_others"),
    *map(_number, ("pause_reason", "clock", "last_message_at", "contact_sent_at", "pending", "answered_through")),
    Column("waiting_since", BigInteger),
    *map(_number, ("answer_at", "fence", "lease_until", "turn_through", "turn_version", "turn_claims")),
    Column("turn_id", Text),
    _flag("turn_follows_up"),
    Column("ending", LargeBinary),
    Column("awaited_model", Text),
    Column("parked_at", BigInteger),
    Column("progress", LargeBinary),
    Column("follow_up_at", BigInteger),
    *map(_number, ("followed_up_move", "cap_since", "cap_turns")),
    Column("schedule", LargeBinary),
    Column("scheduled_at", BigInteger),
    Column("hand_over_reason", Text),
    Column("summary", Text),
    *map(_number, ("summary_place", "summary_sequence")),
    Column("summary_asked_at", BigInteger),
    Column("queued_at", BigInteger),
    _number("queue_reason"),
    _flag("unread"),
    *map(_text, ("assignee", "paused_by", "pause_key_id")),
    # Where it is set, `lease_until` and `due_at` are by the database's clock, and other times by the conversation's.
    Column("skips", Text),
    Column("due_at", BigInteger),
    Index("router_conversations_contact", "workspace", "contact_id", "agent_id", "channel", "connection", unique=True),
    _partial(
        "router_conversations_recent",
        *("workspace", "last_message_at", "id"),
        where="contact_id IS NOT NULL AND continued_in IS NULL",
    ),
    _partial("router_conversations_paused", "workspace", "last_message_at", "id", where="pause_reason > 0"),
    _partial("router_conversations_due", "due_at", where="due_at IS NOT NULL"),
    _partial("router_conversations_pending", "workspace", where="pending > 0"),
    _partial(
        "router_conversations_awaiting", "workspace", "awaited_model", "parked_at", where="awaited_model IS NOT NULL"
    ),
    _partial("router_conversations_one_off", "workspace", "last_message_at", where="contact_id IS NULL"),
    _partial("router_conversations_merged", "continued_in", where="continued_in IS NOT NULL"),
    _partial("router_conversations_queue", "workspace", "queued_at", "id", *_FILTERED, where=QUEUED),
    _partial("router_conversations_queue_of", "workspace", "assignee", "queued_at", "id", *_FILTERED, where=QUEUED),
    _partial(
        "router_conversations_unread", "workspace", "last_message_at", "id", "assignee", "pause_reason", where=UNREAD
    ),
    _partial(
        "router_conversations_assigned", "workspace", "assignee", "last_message_at", "id", *_FILTERED, where=ASSIGNED
    ),
    _partial("router_conversations_stranded", "workspace", where=STRANDED),
)

# History is ordered by (place, sequence). A message's place is its own sequence number, and a reply's is that of the
# last message that it answers, so a reply comes before the messages that arrived while it was being written.
messages = Table(
    "router_messages",
    metadata,
    Column("id", Text, primary_key=True),
    *map(_text, ("conversation_id", "address")),
    *map(_number, ("place", "sequence", "author")),
    _flag("to_outbox"),
    # Keeps it out of prompts: it was held back, or its delivery failed.
    _flag("withdrawn"),
    # A digit for each of its deliveries, which `rules/delivery_states.py` explains.
    Column("part_states", Text),
    # A hash of the workspace and the request id. It is all that an erasure leaves, so that a redelivery is known.
    Column("request_key", LargeBinary),
    Column("fingerprint", LargeBinary),
    Column("body", LargeBinary),
    Index("router_messages_request", "request_key", unique=True),
    Index("router_messages_history", "conversation_id", "place", "sequence"),
)

# A turn is the outcome of the contact's messages whose sequence numbers are in (after, through].
turns = Table(
    "router_turns",
    metadata,
    Column("id", Text, primary_key=True),
    *map(_text, ("workspace", "conversation_id")),
    *map(_number, ("after", "through", "ended_at")),
    Column("body", LargeBinary, nullable=False),
    Column("trail", LargeBinary),
    Index("router_turns_messages", "conversation_id", "through", unique=True),
    _partial("router_turns_trails", "workspace", "ended_at", where="trail IS NOT NULL"),
)

deliveries = Table(
    "router_deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    *map(_text, ("workspace", "conversation_id", "channel", "connection")),
    *map(_number, ("sequence", "offer_at", "offers")),
    _flag("from_agent"),
    Column("body", LargeBinary, nullable=False),
    Index("router_deliveries_order", "conversation_id", "sequence", unique=True),
    Index("router_deliveries_offer", "workspace", "offer_at"),
    Index("router_deliveries_channel", "workspace", "channel", "connection", "offer_at"),
    Index("router_deliveries_age", "sequence"),
    Index("router_deliveries_connection", "workspace", "connection", "offer_at"),
    _partial("router_deliveries_expiry", "workspace", "connection", "sequence", where="connection <> ''"),
)

workspaces = Table(
    "router_workspaces",
    metadata,
    Column("name", Text, primary_key=True),
    _number("upkeep_at"),
    _text("moves_cursor"),
    Column("retention_cursor", Text),
)

# While a replica runs a job, `due_at` is the end of its lease. `subject` is an id, and never holds a contact's data.
jobs = Table(
    "router_jobs",
    metadata,
    Column("id", Text, primary_key=True),
    *map(_text, ("workspace", "kind", "subject")),
    *map(_number, ("due_at", "attempts")),
    Index("router_jobs_due", "due_at"),
)

# At `check_at`, a file that no conversation uses becomes `gone`: nobody gets it, and its bytes are to be deleted.
media = Table(
    "router_media",
    metadata,
    Column("id", Text, primary_key=True),
    *map(_text, ("workspace", "mime_type", "file_name")),
    *map(_number, ("size", "check_at")),
    _flag("gone"),
    Index("router_media_check", "check_at"),
)

media_uses = Table(
    "router_media_uses",
    metadata,
    Column("media_id", Text, primary_key=True),
    Column("message_id", Text, primary_key=True),
    _text("conversation_id"),
    Index("router_media_uses_conversation", "conversation_id"),
)

# How far each webhook has got. A name that is removed and published again has another id.
webhooks = Table(
    "router_webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    *map(_number, ("since", "edited_at", "revision", "router_position", "crm_position")),
    *map(_number, ("failures", "failing_since", "retry_at", "succeeded_at")),
    _text("failure"),
    _flag("disabled"),
)

# A tally. `period` is a day, or else a month, whose lines have no agent or model and hold what counts against the cap.
ledger = Table(
    "router_ledger",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("workspace", "period")),
    *map(_text, ("agent", "model")),
    Column("line", Text, primary_key=True),
    *map(_number, Counts._fields),
)

cap_marks = Table(
    "router_cap_marks",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("workspace", "month", "type")),
    Column("cap_micros", BigInteger, primary_key=True, autoincrement=False),
)

# `id` is a hash of the next three. At `check_at`, a job looks whether examples have gone, or the orchestrator has.
learners = Table(
    "router_learners",
    metadata,
    Column("id", Text, primary_key=True),
    *map(_text, ("workspace", "agent_id", "agent_path")),
    *map(_number, ("trained_at", "through", "check_at")),
    Column("rights", LargeBinary),
    Column("classifier", LargeBinary),
    Index("router_learners_check", "check_at"),
)

# `rules/learning.py` explains the columns, as a `Check`. `body` is a `RoutingExample`.
examples = Table(
    "router_examples",
    metadata,
    Column("id", Text, primary_key=True),
    *map(_text, ("learner_id", "conversation_id", "message_id", "setup", "choice", "predicted")),
    *map(_number, ("sequence", "confidence", "weight")),
    _flag("stays"),
    Column("body", LargeBinary, nullable=False),
    Index("router_examples_order", "learner_id", "sequence"),
    Index("router_examples_conversation", "conversation_id"),
)

# A tally of transfers.
decisions = Table(
    "router_decisions",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("workspace", "day", "agent_id", "agent_path")),
    Column("reason", BigInteger, primary_key=True),
    Column("line", Text, primary_key=True),
    *map(_number, ("times", "audited", "agreed")),
)
