"""The CRM's tables.

Writers take their locks in one order, so that none deadlocks: contacts by id, identities by key, tags by key, the
receipt, and last the workspace's row. Whatever belongs to a contact is written only under that contact's lock, and is
deleted with it.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
)

from ...runtime.database.columns import flag_column, number_column
from ...runtime.events.tables import event_tables

metadata = MetaData()

events = event_tables(metadata, "crm")


def _owner(*, primary_key: bool = False) -> Column[str]:
    contact = ForeignKey("crm_contacts.id", ondelete="CASCADE")
    return Column("contact_id", Text, contact, nullable=False, primary_key=primary_key)


workspaces = Table(
    "crm_workspaces",
    metadata,
    Column("workspace", Text, primary_key=True),
    Column("last_position", BigInteger, nullable=False),
)

# In funnels and stages, `version` is the latest that names the row, and decides its name, kind and position.
funnels = Table(
    "crm_funnels",
    metadata,
    Column("workspace", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("position", Integer, nullable=False),
    Column("version", Integer, nullable=False),
)

stages = Table(
    "crm_stages",
    metadata,
    Column("workspace", Text, primary_key=True),
    Column("funnel", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("kind", Integer, nullable=False),
    Column("position", Integer, nullable=False),
    Column("version", Integer, nullable=False),
    Column("in_vocabulary", Boolean, nullable=False),
    # False for a name of the vocabulary that no deal has moved to, and for a dropped stage that was emptied.
    Column("created", Boolean, nullable=False),
    # The keys of the stage that took its place, if it was renamed.
    Column("successor_funnel", Text),
    Column("successor", Text),
    ForeignKeyConstraint(["workspace", "funnel"], ["crm_funnels.workspace", "crm_funnels.key"]),
)

HAS_EMAIL = text("email <> ''")

contacts = Table(
    "crm_contacts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("workspace", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("email", Text, nullable=False),
    Column("fields", Text, nullable=False),
    Column("create_time", BigInteger, nullable=False),
    Column("opted_out", Boolean, nullable=False, server_default=false()),
    Column("source", LargeBinary),
    Column("source_time", BigInteger),
    # Apart from the rest of the source, by which reports group.
    Column("click_id", Text),
    # For search.
    Column("folded_name", Text),
    Index("crm_contacts_by_workspace", "workspace", "id"),
    Index("crm_contacts_names", "workspace", "id", "folded_name"),
    Index("crm_contacts_emails", "workspace", "id", "email", postgresql_where=HAS_EMAIL, sqlite_where=HAS_EMAIL),
)

identities = Table(
    "crm_identities",
    metadata,
    Column("workspace", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    _owner(),
    Column("address", Text, nullable=False),
    Column("position", Integer, nullable=False),
    Index("crm_identities_by_contact", "contact_id"),
    Index("crm_identities_numbers", "workspace", "contact_id", "key"),
)

# Hashes of the identities of those who opted out and were then erased.
opt_outs = Table(
    "crm_opt_outs", metadata, Column("workspace", Text, primary_key=True), Column("digest", Text, primary_key=True)
)

erasures = Table(
    "crm_erasures", metadata, Column("workspace", Text, primary_key=True), Column("contact_id", Text, primary_key=True)
)

# Hashes of what imports have said of a contact, so that a repeat undoes nothing.
imported = Table("crm_imported", metadata, _owner(primary_key=True), Column("marks", Text, nullable=False))

merged_ids = Table(
    "crm_merged_ids",
    metadata,
    Column("id", Text, primary_key=True),
    _owner(),
    Index("crm_merged_ids_by_contact", "contact_id"),
)

tags = Table(
    "crm_tags",
    metadata,
    Column("workspace", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("name", Text, nullable=False),
)

contact_tags = Table(
    "crm_contact_tags",
    metadata,
    _owner(primary_key=True),
    Column("tag", Text, primary_key=True),
    Column("workspace", Text, nullable=False),
    ForeignKeyConstraint(["workspace", "tag"], ["crm_tags.workspace", "crm_tags.key"]),
    Index("crm_contact_tags_by_tag", "workspace", "tag", "contact_id"),
    Index("crm_contact_tags_by_contact", "workspace", "contact_id", "tag"),
)

notes = Table(
    "crm_notes",
    metadata,
    Column("id", Text, primary_key=True),
    _owner(),
    Column("text", Text, nullable=False),
    Column("actor", LargeBinary, nullable=False),
    Column("create_time", BigInteger, nullable=False),
    Column("editor", LargeBinary),
    Index("crm_notes_by_contact", "contact_id", "create_time", "id"),
    # An encoded actor starts with its kind.
    Index("crm_notes_by_kind", "contact_id", text("substr(actor, 1, 2)"), "create_time", "id"),
)

_IS_OPEN = text("kind = 1")

deals = Table(
    "crm_deals",
    metadata,
    Column("id", Text, primary_key=True),
    _owner(),
    Column("workspace", Text, nullable=False),
    Column("funnel", Text, nullable=False),
    Column("stage", Text, nullable=False),
    Column("kind", Integer, nullable=False),
    Column("create_time", BigInteger, nullable=False),
    Column("move_time", BigInteger, nullable=False),
    Column("close_time", BigInteger),
    number_column("value_cents"),
    Column("fields", Text),
    # An import opened it.
    flag_column("imported"),
    flag_column("keeps_reminders"),
    ForeignKeyConstraint(
        ["workspace", "funnel", "stage"], ["crm_stages.workspace", "crm_stages.funnel", "crm_stages.key"]
    ),
    Index("crm_deals_one_open", "contact_id", "funnel", unique=True, postgresql_where=_IS_OPEN, sqlite_where=_IS_OPEN),
    Index("crm_deals_by_contact", "contact_id", "funnel"),
    Index("crm_deals_by_funnel", "workspace", "funnel", "move_time", "id"),
    Index("crm_deals_by_age", "workspace", "funnel", "create_time", "contact_id"),
    Index("crm_deals_by_closing", "workspace", "funnel", "close_time"),
    Index("crm_deals_by_stage", "workspace", "funnel", "stage", "move_time", "id"),
)

# Triggers on the deals keep these. A stage's count is the sum of its rows: a writer that
# finds them all locked adds another, so it never waits here, and cannot deadlock.
deal_counts = Table(
    "crm_deal_counts",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("workspace", Text, nullable=False),
    Column("funnel", Text, nullable=False),
    Column("stage", Text, nullable=False),
    Column("deals", BigInteger, nullable=False),
    number_column("value_cents"),
    Index("crm_deal_counts_by_stage", "workspace", "funnel", "stage"),
)

# A move keeps the names that its funnel and stages had when it was made.
moves = Table(
    "crm_moves",
    metadata,
    Column("workspace", Text, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    _owner(),
    Column("deal_id", Text, nullable=False),
    Column("funnel", Text, nullable=False),
    Column("from_stage", Text, nullable=False),
    Column("stage", Text, nullable=False),
    Column("actor", LargeBinary, nullable=False),
    Column("move_time", BigInteger, nullable=False),
    # Reports leave it out: it followed its stage to a new name, an import made it, or it has to do with an undo.
    flag_column("uncounted"),
    # As JSON, the deal's columns that it changed, with what they held. Null if it cannot be undone.
    Column("replaced", Text),
    flag_column("undone"),
    flag_column("is_undo"),
    Index("crm_moves_by_deal", "deal_id", "move_time", "funnel", "stage", "uncounted"),
    Index("crm_moves_by_contact", "contact_id", "position"),
    Index("crm_moves_by_time", "workspace", "move_time", "deal_id", "funnel", "stage", "uncounted"),
)

receipts = Table(
    "crm_receipts",
    metadata,
    Column("workspace", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    _owner(),
    Column("digest", LargeBinary, nullable=False),
    Column("response", LargeBinary, nullable=False),
    Column("kept_since", BigInteger, nullable=False, server_default="0"),
    Index("crm_receipts_by_contact", "contact_id"),
    Index("crm_receipts_by_age", "kept_since"),
)
