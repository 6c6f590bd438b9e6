"""Makes the inbox a table of jobs, and leaves a delivery's lease to the router."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.rename_table("channels_paces", "channels_rate_limits")
    op.rename_table("channels_signs", "channels_health")
