"""The tables of classifiers, of their examples, and of the count of decisions."""

from sqlalchemy import BigInteger, Column, Index, LargeBinary, Table, Text

from ...runtime.database.columns import flag_column, number_column, text_column
from ..tables import metadata

# `id` is a hash of the next three. At `check_at`, a job looks whether examples have gone, or the orchestrator has.
learners = Table(
    "router_learners",
    metadata,
    Column("id", Text, primary_key=True),
    *map(text_column, ("workspace", "agent_id", "agent_path")),
    *map(number_column, ("trained_at", "through", "check_at")),
    Column("thresholds", LargeBinary),
    Column("classifier", LargeBinary),
    Index("router_learners_check", "check_at"),
)
# `rules.py` explains the columns, as a `Comparison`. `body` is a `RoutingExample`.
examples = Table(
    "router_examples",
    metadata,
    Column("id", Text, primary_key=True),
    *map(text_column, ("learner_id", "conversation_id", "message_id", "setup", "choice", "predicted")),
    *map(number_column, ("sequence", "confidence", "weight")),
    flag_column("stays"),
    Column("body", LargeBinary, nullable=False),
    Index("router_examples_order", "learner_id", "sequence"),
    Index("router_examples_conversation", "conversation_id"),
)
# A tally of transfers.
decisions = Table(
    "router_decisions",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("workspace", "day", "agent_id", "agent_path")),
    Column("reason", BigInteger, primary_key=True),
    Column("line", Text, primary_key=True),
    *map(number_column, ("times", "audited", "agreed")),
)
