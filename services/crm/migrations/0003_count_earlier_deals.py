"""Counts the deals from before the triggers.

Making a trigger stops the table's writes until the commit, so the reading is left to a revision of its own. One
statement sees the deals and the counts at the same instant, and their difference is what the triggers missed.
"""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.execute("""
        INSERT INTO crm_deal_counts (workspace, funnel, stage, deals)
        SELECT workspace, funnel, stage, sum(deals) FROM (
            SELECT workspace, funnel, stage, count(*) AS deals FROM crm_deals GROUP BY workspace, funnel, stage
            UNION ALL SELECT workspace, funnel, stage, -deals FROM crm_deal_counts
        ) AS missed
        GROUP BY workspace, funnel, stage
    """)
