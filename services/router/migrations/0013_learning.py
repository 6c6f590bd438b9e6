"""Orchestrators that learn, their examples, and the count of decisions."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def _texts(names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Text, nullable=False, server_default=sa.text("''")) for name in names.split()]


def _numbers(names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.BigInteger, nullable=False, server_default="0") for name in names.split()]


def upgrade() -> None:
    op.create_table(
        "router_learners",
        sa.Column("id", sa.Text, primary_key=True),
        *_texts("workspace agent_id agent_path"),
        *_numbers("trained_at through check_at"),
        sa.Column("rights", sa.LargeBinary),
        sa.Column("classifier", sa.LargeBinary),
    )
    op.create_index("router_learners_check", "router_learners", ["check_at"])
    op.create_table(
        "router_examples",
        sa.Column("id", sa.Text, primary_key=True),
        *_texts("learner_id conversation_id message_id setup choice predicted"),
        *_numbers("sequence confidence weight"),
        sa.Column("stays", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    op.create_index("router_examples_order", "router_examples", ["learner_id", "sequence"])
    op.create_index("router_examples_conversation", "router_examples", ["conversation_id"])
    op.create_table(
        "router_decisions",
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("workspace", "day", "agent_id", "agent_path")),
        sa.Column("reason", sa.BigInteger, primary_key=True),
        sa.Column("line", sa.Text, primary_key=True),
        *_numbers("times audited agreed"),
    )
