"""The table of each webhook's state."""

from sqlalchemy import Column, Table, Text

from ...runtime.database.columns import flag_column, number_column, text_column
from ..tables import metadata

# How far each webhook has got. A name that is removed and published again has another id.
webhooks = Table(
    "router_webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    *map(number_column, ("since", "edited_at", "revision", "router_position", "crm_position")),
    *map(number_column, ("failures", "failing_since", "retry_at", "succeeded_at")),
    text_column("failure"),
    flag_column("disabled"),
)
