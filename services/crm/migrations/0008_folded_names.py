"""Folds the names that were never folded for search, and dates the receipts that have no age."""

import time

import sqlalchemy as sa
from alembic import op

from repasse.crm.rules.search import folded

revision = "0008"
down_revision = "0007"

_UNFOLDED = sa.text("SELECT id, name FROM crm_contacts WHERE folded_from IS NULL OR folded_from <> name")
_FOLD = sa.text("UPDATE crm_contacts SET folded_name = :folded WHERE id = :id")


def upgrade() -> None:
    database = op.get_bind()
    if names := [{"id": id_, "folded": folded(name)} for id_, name in database.execute(_UNFOLDED)]:
        database.execute(_FOLD, names)
    op.drop_index("crm_contacts_unfolded", "crm_contacts")
    op.drop_column("crm_contacts", "folded_from")
    op.execute(f"UPDATE crm_receipts SET kept_since = {time.time_ns() // 1000} WHERE kept_since = 0")
