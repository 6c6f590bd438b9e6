"""Each key's role, and who published each version."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_OWNER = "3"


def upgrade() -> None:
    op.add_column("config_api_keys", sa.Column("role", sa.Integer, nullable=False, server_default=_OWNER))
    op.add_column("config_versions", sa.Column("author", sa.Text, nullable=False, server_default=sa.text("''")))
    op.add_column("config_versions", sa.Column("key_id", sa.Text, nullable=False, server_default=sa.text("''")))
