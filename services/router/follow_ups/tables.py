"""The table of how far each workspace's deal moves have been read."""

from sqlalchemy import Column, Table, Text

from ..tables import metadata, number_column, text_column

workspaces = Table(
    "router_workspaces",
    metadata,
    Column("name", Text, primary_key=True),
    number_column("upkeep_at"),
    text_column("moves_cursor"),
    Column("retention_cursor", Text),
)
