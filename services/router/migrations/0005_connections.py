"""A delivery's connection, and what became of a message's deliveries."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("router_messages", sa.Column("part_states", sa.Text))
    op.add_column("router_deliveries", sa.Column("connection", sa.Text, nullable=False, server_default=sa.text("''")))
    op.create_index("router_deliveries_connection", "router_deliveries", ["workspace", "connection", "offer_at"])
    connected = sa.text("connection <> ''")
    op.create_index(
        "router_deliveries_expiry",
        "router_deliveries",
        ["workspace", "connection", "sequence"],
        postgresql_where=connected,
        sqlite_where=connected,
    )
