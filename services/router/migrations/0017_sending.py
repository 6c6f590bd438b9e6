"""Lets the outbox judge a delivery when it is sent, and adds threads and the files that the database keeps."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"

_OUTBOX, _CONVERSATIONS = "router_deliveries", "router_conversations"


def upgrade() -> None:
    op.add_column(_OUTBOX, sa.Column("conditions", sa.LargeBinary))
    for name in ("withdrawn", "goes_last"):
        op.add_column(_OUTBOX, sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false()))
    for name in ("offer", "age", "channel", "connection"):
        op.drop_index(f"{_OUTBOX}_{name}")
    op.create_index(f"{_OUTBOX}_age", _OUTBOX, ["goes_last", "sequence"])
    op.create_index(f"{_OUTBOX}_channel", _OUTBOX, ["workspace", "channel", "connection", "goes_last", "offer_at"])
    op.create_index(f"{_OUTBOX}_connection", _OUTBOX, ["workspace", "connection", "goes_last", "offer_at"])

    op.add_column(_CONVERSATIONS, sa.Column("thread", sa.Text, nullable=False, server_default=sa.text("''")))
    op.drop_index(f"{_CONVERSATIONS}_contact")
    columns = ["workspace", "contact_id", "agent_id", "channel", "connection", "thread"]
    op.create_index(f"{_CONVERSATIONS}_contact", _CONVERSATIONS, columns, unique=True)

    op.create_table(
        "router_media_pieces",
        sa.Column("media_id", sa.Text, primary_key=True),
        sa.Column("start", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
