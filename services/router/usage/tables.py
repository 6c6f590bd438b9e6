"""The ledger's table, and that of the warnings given about caps."""

from sqlalchemy import BigInteger, Column, Table, Text

from ...runtime.database.columns import number_column, text_column
from ...team.spending import Counts
from ..tables import metadata

# A tally. `period` is a day, or else a month, whose lines have no agent or model and hold what counts against the cap.
ledger = Table(
    "router_ledger",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("workspace", "period")),
    *map(text_column, ("agent", "model")),
    Column("line", Text, primary_key=True),
    *map(number_column, Counts._fields),
)
cap_marks = Table(
    "router_cap_marks",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("workspace", "month", "type")),
    Column("cap_micros", BigInteger, primary_key=True, autoincrement=False),
)
