"""Conversations, messages, turns, the outbox, and each workspace's upkeep."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(kind: Any, default: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False, server_default=default) for name in names.split()]


def _optional(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names.split()]


def _index(table: str, name: str, columns: str, *, where: str = "", unique: bool = False) -> None:
    partial: dict[str, Any] = {"postgresql_where": sa.text(where), "sqlite_where": sa.text(where)} if where else {}
    op.create_index(f"router_{table}_{name}", f"router_{table}", columns.split(), unique=unique, **partial)


def upgrade() -> None:
    op.create_table(
        "router_conversations",
        sa.Column("id", sa.Text, primary_key=True),
        *_required(sa.Text, "", "workspace agent_id channel address preview variables outputs"),
        *_required(sa.BigInteger, "0", "pause_reason clock last_message_at contact_sent_at pending answered_through"),
        *_required(sa.BigInteger, "0", "answer_at fence lease_until turn_through turn_version turn_claims"),
        *_required(sa.BigInteger, "0", "followed_up_move cap_since cap_turns"),
        *_required(sa.Boolean, sa.false(), "continues_others turn_follows_up"),
        *_optional(sa.Text, "contact_id continued_in turn_id"),
        *_optional(sa.BigInteger, "waiting_since follow_up_at due_at"),
        *_optional(sa.LargeBinary, "ending"),
    )
    listed = "contact_id IS NOT NULL AND continued_in IS NULL"
    _index("conversations", "contact", "workspace contact_id agent_id channel", unique=True)
    _index("conversations", "recent", "workspace last_message_at id", where=listed)
    _index("conversations", "paused", "workspace last_message_at id", where="pause_reason > 0")
    _index("conversations", "due", "due_at", where="due_at IS NOT NULL")
    _index("conversations", "pending", "workspace", where="pending > 0")
    _index("conversations", "merged", "continued_in", where="continued_in IS NOT NULL")

    op.create_table(
        "router_messages",
        sa.Column("id", sa.Text, primary_key=True),
        *_required(sa.Text, "", "conversation_id address"),
        *_required(sa.BigInteger, "0", "place sequence author"),
        *_required(sa.Boolean, sa.false(), "to_outbox withdrawn"),
        *_optional(sa.LargeBinary, "request_key fingerprint body"),
    )
    _index("messages", "request", "request_key", unique=True)
    _index("messages", "history", "conversation_id place sequence")

    op.create_table(
        "router_turns",
        sa.Column("id", sa.Text, primary_key=True),
        *_required(sa.Text, "", "workspace conversation_id"),
        *_required(sa.BigInteger, "0", "after through ended_at"),
        *_required(sa.LargeBinary, None, "body"),
        *_optional(sa.LargeBinary, "trail"),
    )
    _index("turns", "messages", "conversation_id through", unique=True)
    _index("turns", "trails", "workspace ended_at", where="trail IS NOT NULL")

    op.create_table(
        "router_deliveries",
        sa.Column("id", sa.Text, primary_key=True),
        *_required(sa.Text, "", "workspace conversation_id channel"),
        *_required(sa.BigInteger, "0", "sequence offer_at offers"),
        *_required(sa.Boolean, sa.false(), "from_agent"),
        *_required(sa.LargeBinary, None, "body"),
    )
    _index("deliveries", "order", "conversation_id sequence", unique=True)
    _index("deliveries", "offer", "workspace offer_at")

    op.create_table(
        "router_workspaces",
        sa.Column("name", sa.Text, primary_key=True),
        *_required(sa.BigInteger, "0", "upkeep_at"),
        *_required(sa.Text, "", "moves_cursor"),
    )
