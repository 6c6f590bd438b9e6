"""Creates the CRM's tables."""

from alembic import op
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    Text,
    text,
)

revision = "0001"
down_revision = None

_IS_OPEN = text("kind = 1")


def _owner(*, primary_key: bool = False) -> Column[str]:
    contact = ForeignKey("crm_contacts.id", ondelete="CASCADE")
    return Column("contact_id", Text, contact, nullable=False, primary_key=primary_key)


def upgrade() -> None:
    op.create_table(
        "crm_workspaces",
        Column("workspace", Text, primary_key=True),
        Column("last_position", BigInteger, nullable=False),
    )
    op.create_table(
        "crm_funnels",
        Column("workspace", Text, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("name", Text, nullable=False),
        Column("position", Integer, nullable=False),
        Column("version", Integer, nullable=False),
    )
    op.create_table(
        "crm_stages",
        Column("workspace", Text, primary_key=True),
        Column("funnel", Text, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("name", Text, nullable=False),
        Column("kind", Integer, nullable=False),
        Column("position", Integer, nullable=False),
        Column("version", Integer, nullable=False),
        Column("in_vocabulary", Boolean, nullable=False),
        Column("created", Boolean, nullable=False),
        ForeignKeyConstraint(["workspace", "funnel"], ["crm_funnels.workspace", "crm_funnels.key"]),
    )
    op.create_table(
        "crm_contacts",
        Column("id", Text, primary_key=True),
        Column("workspace", Text, nullable=False),
        Column("name", Text, nullable=False),
        Column("email", Text, nullable=False),
        Column("fields", Text, nullable=False),
        Column("create_time", BigInteger, nullable=False),
        Index("crm_contacts_by_workspace", "workspace", "id"),
    )
    op.create_table(
        "crm_identities",
        Column("workspace", Text, primary_key=True),
        Column("key", Text, primary_key=True),
        _owner(),
        Column("address", Text, nullable=False),
        Column("position", Integer, nullable=False),
        Index("crm_identities_by_contact", "contact_id"),
    )
    op.create_table(
        "crm_merged_ids",
        Column("id", Text, primary_key=True),
        _owner(),
        Index("crm_merged_ids_by_contact", "contact_id"),
    )
    op.create_table(
        "crm_tags",
        Column("workspace", Text, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("name", Text, nullable=False),
    )
    op.create_table(
        "crm_contact_tags",
        _owner(primary_key=True),
        Column("tag", Text, primary_key=True),
        Column("workspace", Text, nullable=False),
        ForeignKeyConstraint(["workspace", "tag"], ["crm_tags.workspace", "crm_tags.key"]),
        Index("crm_contact_tags_by_tag", "workspace", "tag", "contact_id"),
    )
    op.create_table(
        "crm_notes",
        Column("id", Text, primary_key=True),
        _owner(),
        Column("text", Text, nullable=False),
        Column("actor", LargeBinary, nullable=False),
        Column("create_time", BigInteger, nullable=False),
        Index("crm_notes_by_contact", "contact_id", "create_time", "id"),
    )
    op.create_table(
        "crm_deals",
        Column("id", Text, primary_key=True),
        _owner(),
        Column("workspace", Text, nullable=False),
        Column("funnel", Text, nullable=False),
        Column("stage", Text, nullable=False),
        Column("kind", Integer, nullable=False),
        Column("create_time", BigInteger, nullable=False),
        Column("move_time", BigInteger, nullable=False),
        ForeignKeyConstraint(
            ["workspace", "funnel", "stage"], ["crm_stages.workspace", "crm_stages.funnel", "crm_stages.key"]
        ),
        Index(
            "crm_deals_one_open", "contact_id", "funnel", unique=True, postgresql_where=_IS_OPEN, sqlite_where=_IS_OPEN
        ),
        Index("crm_deals_by_contact", "contact_id", "funnel"),
        Index("crm_deals_by_funnel", "workspace", "funnel", "move_time", "id"),
        Index("crm_deals_by_stage", "workspace", "funnel", "stage", "move_time", "id"),
    )
    op.create_table(
        "crm_moves",
        Column("workspace", Text, primary_key=True),
        Column("position", BigInteger, primary_key=True),
        _owner(),
        Column("deal_id", Text, nullable=False),
        Column("funnel", Text, nullable=False),
        Column("from_stage", Text, nullable=False),
        Column("stage", Text, nullable=False),
        Column("actor", LargeBinary, nullable=False),
        Column("move_time", BigInteger, nullable=False),
        Index("crm_moves_by_contact", "contact_id", "position"),
    )
    op.create_table(
        "crm_receipts",
        Column("workspace", Text, primary_key=True),
        Column("key", Text, primary_key=True),
        _owner(),
        Column("digest", LargeBinary, nullable=False),
        Column("response", LargeBinary, nullable=False),
        Index("crm_receipts_by_contact", "contact_id"),
    )
