"""Keeps each stage's number of deals, through triggers, which also see what the first release writes."""

from alembic import op
from sqlalchemy import BigInteger, Column, Index, Integer, Text

revision = "0002"
down_revision = "0001"

_ADD = """
    CREATE FUNCTION crm_add_to_count(in_workspace text, in_funnel text, in_stage text, change bigint) RETURNS void
    LANGUAGE plpgsql AS $$ BEGIN
        UPDATE crm_deal_counts SET deals = deals + change WHERE id = (
            SELECT id FROM crm_deal_counts WHERE workspace = in_workspace AND funnel = in_funnel AND stage = in_stage
            LIMIT 1 FOR UPDATE SKIP LOCKED
        );
        IF NOT FOUND THEN
            INSERT INTO crm_deal_counts (workspace, funnel, stage, deals)
            VALUES (in_workspace, in_funnel, in_stage, change);
        END IF;
    END $$
"""
_COUNT = """
    CREATE FUNCTION crm_count_deals() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF TG_OP <> 'INSERT' THEN
            PERFORM crm_add_to_count(workspace, funnel, stage, -count(*))
            FROM old_deals GROUP BY workspace, funnel, stage;
        END IF;
        IF TG_OP <> 'DELETE' THEN
            PERFORM crm_add_to_count(workspace, funnel, stage, count(*))
            FROM new_deals GROUP BY workspace, funnel, stage;
        END IF;
        RETURN NULL;
    END $$
"""
_ADD_ON_SQLITE = """
    UPDATE crm_deal_counts SET deals = deals + {change} WHERE id = (
        SELECT min(id) FROM crm_deal_counts
        WHERE workspace = {row}.workspace AND funnel = {row}.funnel AND stage = {row}.stage
    );
    INSERT INTO crm_deal_counts (workspace, funnel, stage, deals)
    SELECT {row}.workspace, {row}.funnel, {row}.stage, {change} WHERE changes() = 0;
"""
_ROWS = {"insert": ("new",), "update": ("old", "new"), "delete": ("old",)}


def upgrade() -> None:
    op.create_table(
        "crm_deal_counts",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("workspace", Text, nullable=False),
        Column("funnel", Text, nullable=False),
        Column("stage", Text, nullable=False),
        Column("deals", BigInteger, nullable=False),
        Index("crm_deal_counts_by_stage", "workspace", "funnel", "stage"),
    )
    on_sqlite = op.get_bind().dialect.name == "sqlite"
    if not on_sqlite:
        op.execute(_ADD)
        op.execute(_COUNT)
    for event, rows in _ROWS.items():
        if on_sqlite:
            steps = "".join(_ADD_ON_SQLITE.format(row=row, change=1 if row == "new" else -1) for row in rows)
            action = f"BEGIN {steps} END"
        else:
            # Once for each statement, so that a bulk load does not update one row for each deal.
            tables = " ".join(f"{row} TABLE AS {row}_deals" for row in rows)
            action = f"REFERENCING {tables} FOR EACH STATEMENT EXECUTE FUNCTION crm_count_deals()"
        op.execute(f"CREATE TRIGGER crm_count_on_{event} AFTER {event} ON crm_deals {action}")
