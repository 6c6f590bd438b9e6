"""Adds what search, reports, renamed stages and imports need."""

from alembic import op
from sqlalchemy import Boolean, Column, ForeignKey, Text, false, text

revision = "0007"
down_revision = "0006"

_IS_UNFOLDED = text("(folded_from IS NULL OR folded_from <> name)")


def upgrade() -> None:
    op.add_column("crm_contacts", Column("folded_name", Text))
    op.add_column("crm_contacts", Column("folded_from", Text))
    op.add_column("crm_stages", Column("successor_funnel", Text))
    op.add_column("crm_stages", Column("successor", Text))
    op.add_column("crm_moves", Column("renamed", Boolean, nullable=False, server_default=false()))
    op.create_table(
        "crm_imported",
        Column("contact_id", Text, ForeignKey("crm_contacts.id", ondelete="CASCADE"), primary_key=True),
        Column("marks", Text, nullable=False),
    )
    op.create_index("crm_contacts_names", "crm_contacts", ["workspace", "id", "folded_name"])
    op.create_index(
        "crm_contacts_unfolded",
        "crm_contacts",
        ["workspace", "id"],
        postgresql_where=_IS_UNFOLDED,
        sqlite_where=_IS_UNFOLDED,
    )
    op.create_index("crm_identities_numbers", "crm_identities", ["workspace", "contact_id", "key"])
    op.create_index("crm_deals_by_age", "crm_deals", ["workspace", "funnel", "create_time", "contact_id"])
    op.create_index(
        "crm_moves_by_time", "crm_moves", ["workspace", "move_time", "deal_id", "funnel", "stage", "renamed"]
    )
