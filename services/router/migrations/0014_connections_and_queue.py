"""Gives a conversation's connection a column, and what was paused before there was a queue its place in it."""

from itertools import takewhile
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

_TABLE = "router_conversations"
_RENAMED = (
    (_TABLE, "ending", "turn_result"),
    (_TABLE, "progress", "checkpoint"),
    ("router_learners", "rights", "thresholds"),
)
_CONTACT, _OPERATOR = 1, 3
_WRITTEN_WHILE_PAUSED = 5
_REASON_OF_PAUSE = {2: 1, 3: 3}
"""A hand-over waits as `HANDED_OVER`, and the bot cap as `CAPPED`."""
_NOT_IN_QUEUE = sa.text(
    f"SELECT id, pause_reason, last_message_at, seen_message_at FROM {_TABLE} "
    "WHERE pause_reason > 0 AND queued_at IS NULL AND contact_id IS NOT NULL AND continued_in IS NULL "
    "AND (seen_pause <> pause_reason OR seen_message_at <> last_message_at)"
)
# A notice in the history is on the business's side, but no person wrote it.
_LATEST = sa.text(
    f"SELECT author, sequence FROM router_messages WHERE conversation_id IN "
    f"(SELECT id FROM {_TABLE} WHERE id = :id OR continued_in = :id) AND sequence > :seen_message_at "
    "AND NOT withdrawn AND substr(id, 1, 7) <> 'notice_' ORDER BY place DESC, sequence DESC LIMIT 200"
)
_JOIN = sa.text(f"UPDATE {_TABLE} SET queued_at = :since, queue_reason = :reason, unread = true WHERE id = :id")


def upgrade() -> None:
    _split_channels()
    for table, old, new in _RENAMED:
        op.execute(f"ALTER TABLE {table} RENAME COLUMN {old} TO {new}")
    database = op.get_bind()
    for paused in database.execute(_NOT_IN_QUEUE).mappings().all():
        if wait := _wait_of(paused, database.execute(_LATEST, dict(paused)).all()):
            database.execute(_JOIN, {"id": paused["id"], "reason": wait[0], "since": wait[1]})
    for index in ("behind", "scheduled"):
        op.drop_index(f"{_TABLE}_{index}", _TABLE)
    for column in ("seen_pause", "seen_message_at"):
        op.drop_column(_TABLE, column)
    stranded = sa.text("continued_in IS NOT NULL AND (queued_at IS NOT NULL OR unread OR assignee <> '')")
    op.create_index(f"{_TABLE}_stranded", _TABLE, ["workspace"], postgresql_where=stranded, sqlite_where=stranded)
    # Where the two earlier formats ran side by side, the first left these undone.
    op.execute(
        f"UPDATE {_TABLE} SET due_at = scheduled_at WHERE turn_id IS NULL AND pending = 0 AND skips IS NULL "
        "AND scheduled_at < coalesce(due_at, scheduled_at + 1)"
    )
    op.execute(
        "DELETE FROM router_examples WHERE NOT EXISTS "
        "(SELECT 1 FROM router_messages WHERE router_messages.id = message_id AND router_messages.body IS NOT NULL)"
    )


def _split_channels() -> None:
    """A channel was stored as `CHANNEL VIA CONNECTION`."""
    op.add_column(_TABLE, sa.Column("connection", sa.Text, nullable=False, server_default=sa.text("''")))
    op.drop_index(f"{_TABLE}_contact", _TABLE)
    op.drop_index("router_deliveries_channel", "router_deliveries")
    at = f"{'instr' if op.get_bind().dialect.name == 'sqlite' else 'strpos'}(channel, ' VIA ')"
    split = f"channel = substr(channel, 1, {at} - 1), connection = substr(channel, {at} + 5)"
    for table in (_TABLE, "router_deliveries"):
        op.execute(f"UPDATE {table} SET {split} WHERE {at} > 0")
    own = ["workspace", "contact_id", "agent_id", "channel", "connection"]
    op.create_index(f"{_TABLE}_contact", _TABLE, own, unique=True)
    op.create_index(
        "router_deliveries_channel", "router_deliveries", ["workspace", "channel", "connection", "offer_at"]
    )


def _wait_of(paused: Any, latest: Any) -> tuple[int, int] | None:
    """Why it waits and since when, going by its last messages, newest first."""
    unanswered = list(takewhile(lambda message: message.author == _CONTACT, latest))
    before = next(iter(latest[len(unanswered) :]), None)
    since = unanswered[-1].sequence if unanswered else paused["last_message_at"]
    if (reason := _REASON_OF_PAUSE.get(paused["pause_reason"])) and not (before and before.author == _OPERATOR):
        return reason, before.sequence if before and reason == 1 else since
    return (_WRITTEN_WHILE_PAUSED, since) if unanswered else None
