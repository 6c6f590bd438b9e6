"""What the operator lets each workspace spend."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("config_workspaces", sa.Column("limits", sa.LargeBinary))
