"""Adds deals' values, closing times and fields, what an undo needs, and the opt-outs of erased contacts.

What earlier imports did leaves the reports.
"""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

# An encoded actor starts with its kind.
_BY_IMPORT = "substr(m.actor, 1, 2) = :importer"
_OWN_MOVES = "SELECT 1 FROM crm_moves m WHERE m.deal_id = crm_deals.id"
_CHANGES = (
    f"UPDATE crm_moves AS m SET uncounted = true WHERE {_BY_IMPORT}",
    f"UPDATE crm_deals SET imported = true WHERE EXISTS ({_OWN_MOVES} AND m.from_stage = '' AND {_BY_IMPORT})",
    f"""UPDATE crm_deals SET close_time = move_time
    WHERE kind <> 1 AND NOT EXISTS ({_OWN_MOVES} AND m.move_time = crm_deals.move_time AND {_BY_IMPORT})
        AND (kind = 2 OR EXISTS (
            SELECT 1 FROM crm_stages s
            WHERE s.workspace = crm_deals.workspace AND s.funnel = crm_deals.funnel AND s.key = crm_deals.stage
                AND s.kind <> 1
        ))""",
)


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())


def upgrade() -> None:
    if op.get_bind().dialect.name == "sqlite":
        op.execute("DROP TRIGGER crm_carry_on_merge")
    else:
        op.execute("DROP FUNCTION crm_carry_over CASCADE")
    op.execute("ALTER TABLE crm_moves RENAME COLUMN renamed TO uncounted")
    op.add_column("crm_contacts", sa.Column("click_id", sa.Text))
    op.add_column("crm_notes", sa.Column("editor", sa.LargeBinary))
    op.add_column("crm_deals", sa.Column("value_cents", sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("crm_deals", sa.Column("close_time", sa.BigInteger))
    op.add_column("crm_deals", sa.Column("fields", sa.Text))
    op.add_column("crm_deals", _flag("imported"))
    op.add_column("crm_deals", _flag("keeps_reminders"))
    op.add_column("crm_moves", sa.Column("replaced", sa.Text))
    op.add_column("crm_moves", _flag("undone"))
    op.add_column("crm_moves", _flag("is_undo"))
    op.create_index("crm_moves_by_deal", "crm_moves", ["deal_id", "move_time", "funnel", "stage", "uncounted"])
    for change in _CHANGES:
        op.execute(sa.text(change).bindparams(importer=b"\x08\x05"))
    op.create_index("crm_deals_by_closing", "crm_deals", ["workspace", "funnel", "close_time"])
    op.create_table(
        "crm_opt_outs",
        sa.Column("workspace", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, primary_key=True),
    )
