"""Adds campaigns, and to a conversation its cost, its pause's last activity, and whether the business has written."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def _number(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False, server_default="0")


def _text(name: str) -> sa.Column[str]:
    return sa.Column(name, sa.Text, nullable=False, server_default=sa.text("''"))


def _partial_index(name: str, *columns: str, where: str) -> sa.Index:
    return sa.Index(name, *columns, postgresql_where=sa.text(where), sqlite_where=sa.text(where))


def upgrade() -> None:
    op.add_column("router_conversations", _number("cost_micros"))
    op.add_column("router_conversations", _number("paused_at"))
    op.add_column(
        "router_conversations", sa.Column("business_wrote", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.execute("UPDATE router_conversations SET paused_at = clock WHERE pause_reason > 0")
    op.execute(
        """UPDATE router_conversations SET business_wrote = true WHERE continues_others OR EXISTS (
            SELECT 1 FROM router_messages m
            WHERE m.conversation_id = router_conversations.id AND m.author <> 1 AND NOT m.withdrawn
        )"""
    )
    op.create_table(
        "router_campaigns",
        sa.Column("id", sa.Text, primary_key=True),
        *map(_text, ("workspace", "name", "request_id", "connection", "stop_reason")),
        _number("state"),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.Index("router_campaigns_name", "workspace", "name", unique=True),
    )
    op.create_table(
        "router_recipients",
        sa.Column("campaign_id", sa.Text, primary_key=True),
        sa.Column("contact_id", sa.Text, primary_key=True),
        *map(_number, ("state", "due_at")),
        sa.Column("sent_at", sa.BigInteger),
        sa.Column("message_id", sa.Text),
        sa.Column("conversation_id", sa.Text),
        sa.Column("failure", sa.Text),
        sa.Index("router_recipients_state", "campaign_id", "state", "due_at"),
        sa.Index("router_recipients_contact", "contact_id"),
        _partial_index("router_recipients_sent", "campaign_id", "sent_at", where="sent_at IS NOT NULL"),
        _partial_index("router_recipients_message", "message_id", where="message_id IS NOT NULL"),
    )
