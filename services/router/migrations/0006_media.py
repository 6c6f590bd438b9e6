"""Files, and the conversations that use them."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "router_media",
        sa.Column("id", sa.Text, primary_key=True),
        *(
            sa.Column(name, sa.Text, nullable=False, server_default=sa.text("''"))
            for name in ("workspace", "mime_type", "file_name")
        ),
        *(sa.Column(name, sa.BigInteger, nullable=False, server_default="0") for name in ("size", "check_at")),
        sa.Column("gone", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.create_index("router_media_check", "router_media", ["check_at"])
    op.create_table(
        "router_media_uses",
        sa.Column("media_id", sa.Text, primary_key=True),
        sa.Column("message_id", sa.Text, primary_key=True),
        sa.Column("conversation_id", sa.Text, nullable=False, server_default=sa.text("''")),
    )
    op.create_index("router_media_uses_conversation", "router_media_uses", ["conversation_id"])
