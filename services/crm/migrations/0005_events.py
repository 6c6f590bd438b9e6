"""Events, and how far each workspace's are numbered and deleted."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_NOW = {
    "postgresql": "CAST(date_part('epoch', statement_timestamp()) * 1000000 AS BIGINT)",
    "sqlite": "(now_microseconds())",
}


def upgrade() -> None:
    now, unnumbered = sa.text(_NOW[op.get_bind().dialect.name]), sa.text("position IS NULL")
    op.create_table(
        "crm_events",
        sa.Column("serial", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("workspace", sa.Text, nullable=False),
        sa.Column("contact_id", sa.Text, nullable=False),
        sa.Column("create_time", sa.BigInteger, nullable=False, server_default=now),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.Column("position", sa.BigInteger),
        sa.Index("crm_events_unnumbered", "serial", postgresql_where=unnumbered, sqlite_where=unnumbered),
        sa.Index("crm_events_order", "workspace", "position"),
        sa.Index("crm_events_contact", "contact_id"),
    )
    op.create_table(
        "crm_event_heads",
        sa.Column("workspace", sa.Text, primary_key=True),
        sa.Column("head", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("deleted_through", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("sweep_at", sa.BigInteger, nullable=False, server_default="0"),
    )
