"""How far retention has got in each workspace, and one-off jobs by age."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("router_workspaces", sa.Column("retention_cursor", sa.Text))
    one_off = sa.text("contact_id IS NULL")
    op.create_index(
        "router_conversations_one_off",
        "router_conversations",
        ["workspace", "last_message_at"],
        postgresql_where=one_off,
        sqlite_where=one_off,
    )
