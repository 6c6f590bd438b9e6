"""Adds a contact's opt-out and first source, and the indexes behind its latest notes and the usual tags.

A trigger carries the two through a merge, so that one made by the first release keeps them too.
"""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, LargeBinary, false, text

revision = "0004"
down_revision = "0003"

_CARRY = """
    UPDATE crm_contacts SET
        opted_out = opted_out OR EXISTS (SELECT 1 FROM crm_contacts gone WHERE gone.id = new.id AND gone.opted_out),
        (source, source_time) = (
            SELECT one.source, one.source_time FROM crm_contacts one
            WHERE one.id IN (new.id, new.contact_id) AND one.source IS NOT NULL ORDER BY one.source_time LIMIT 1
        )
    WHERE id = new.contact_id;
"""


def upgrade() -> None:
    op.add_column("crm_contacts", Column("opted_out", Boolean, nullable=False, server_default=false()))
    op.add_column("crm_contacts", Column("source", LargeBinary))
    op.add_column("crm_contacts", Column("source_time", BigInteger))
    action = f"BEGIN {_CARRY} END"
    if op.get_bind().dialect.name != "sqlite":
        body = f"$$ BEGIN {_CARRY} RETURN NULL; END $$"
        op.execute(f"CREATE FUNCTION crm_carry_over() RETURNS trigger LANGUAGE plpgsql AS {body}")
        action = "EXECUTE FUNCTION crm_carry_over()"
    op.execute(f"CREATE TRIGGER crm_carry_on_merge AFTER INSERT ON crm_merged_ids FOR EACH ROW {action}")
    op.create_index("crm_notes_by_kind", "crm_notes", ["contact_id", text("substr(actor, 1, 2)"), "create_time", "id"])
    op.create_index("crm_contact_tags_by_contact", "crm_contact_tags", ["workspace", "contact_id", "tag"])
