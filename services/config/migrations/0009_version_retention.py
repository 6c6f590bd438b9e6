"""When each version was replaced, and which documents were shared files of versions that are gone."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("config_versions", sa.Column("replace_time", sa.BigInteger))
    op.add_column(
        "config_document_states", sa.Column("was_shared", sa.Boolean, nullable=False, server_default=sa.false())
    )
    # Ages count from the upgrade, so that there is time to choose a retention before anything is deleted.
    op.execute(
        f"UPDATE config_versions SET replace_time = {time.time_ns() // 1_000} "
        "WHERE number < (SELECT current_version FROM config_workspaces WHERE name = config_versions.workspace)"
    )
