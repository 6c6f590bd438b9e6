"""Keeps each stage's total value beside its number of deals, and indexes emails for search."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

_COLUMNS = "crm_deal_counts (workspace, funnel, stage, deals, value_cents)"
_ADD = f"""
    CREATE FUNCTION crm_add_to_count(in_workspace text, in_funnel text, in_stage text, change bigint, cents numeric)
    RETURNS void LANGUAGE plpgsql AS $$ BEGIN
        UPDATE crm_deal_counts SET deals = deals + change, value_cents = value_cents + cents WHERE id = (
            SELECT id FROM crm_deal_counts WHERE workspace = in_workspace AND funnel = in_funnel AND stage = in_stage
            LIMIT 1 FOR UPDATE SKIP LOCKED
        );
        IF NOT FOUND THEN
            INSERT INTO {_COLUMNS} VALUES (in_workspace, in_funnel, in_stage, change, cents);
        END IF;
    END $$
"""
_COUNT = """
    CREATE OR REPLACE FUNCTION crm_count_deals() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF TG_OP <> 'INSERT' THEN
            PERFORM crm_add_to_count(workspace, funnel, stage, -count(*), -sum(value_cents))
            FROM old_deals GROUP BY workspace, funnel, stage;
        END IF;
        IF TG_OP <> 'DELETE' THEN
            PERFORM crm_add_to_count(workspace, funnel, stage, count(*), sum(value_cents))
            FROM new_deals GROUP BY workspace, funnel, stage;
        END IF;
        RETURN NULL;
    END $$
"""
_TOTAL_EARLIER_DEALS = f"""
    INSERT INTO {_COLUMNS} SELECT workspace, funnel, stage, 0, sum(value_cents) FROM crm_deals
    WHERE value_cents > 0 GROUP BY workspace, funnel, stage
"""
_ROWS = {"insert": ("new",), "update": ("old", "new"), "delete": ("old",)}


def _add_on_sqlite(row: str) -> str:
    sign = "+" if row == "new" else "-"
    return f"""
        UPDATE crm_deal_counts SET deals = deals {sign} 1, value_cents = value_cents {sign} {row}.value_cents
        WHERE id = (
            SELECT min(id) FROM crm_deal_counts
            WHERE workspace = {row}.workspace AND funnel = {row}.funnel AND stage = {row}.stage
        );
        INSERT INTO {_COLUMNS}
        SELECT {row}.workspace, {row}.funnel, {row}.stage, {sign}1, {sign}{row}.value_cents WHERE changes() = 0;
    """


def upgrade() -> None:
    op.add_column("crm_deal_counts", sa.Column("value_cents", sa.BigInteger, nullable=False, server_default="0"))
    if op.get_bind().dialect.name == "sqlite":
        for event, rows in _ROWS.items():
            steps = "".join(map(_add_on_sqlite, rows))
            op.execute(f"DROP TRIGGER crm_count_on_{event}")
            op.execute(f"CREATE TRIGGER crm_count_on_{event} AFTER {event} ON crm_deals BEGIN {steps} END")
    else:
        for statement in ("DROP FUNCTION crm_add_to_count", _ADD, _COUNT):
            op.execute(statement)
    op.execute(_TOTAL_EARLIER_DEALS)
    op.execute("CREATE INDEX crm_contacts_emails ON crm_contacts (workspace, id, email) WHERE email <> ''")
