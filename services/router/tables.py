"""The router's tables. `rules/state.py` explains a conversation's columns."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Index, MetaData, Table, Text, false, text

from ..runtime.events.tables import event_tables

metadata = MetaData()
events = event_tables(metadata, "router")


def number_column(name: str) -> Column[Any]:
    return Column(name, BigInteger, nullable=False, server_default="0")


def text_column(name: str) -> Column[Any]:
    return Column(name, Text, nullable=False, server_default=text("''"))


def flag_column(name: str) -> Column[Any]:
    return Column(name, Boolean, nullable=False, server_default=false())


def partial_index(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, postgresql_where=text(where), sqlite_where=text(where))


# While a replica runs a job, `due_at` is the end of its lease. `subject` is an id, and never holds a contact's data.
jobs = Table(
    "router_jobs",
    metadata,
    Column("id", Text, primary_key=True),
    *map(text_column, ("workspace", "kind", "subject")),
    *map(number_column, ("due_at", "attempts")),
    Index("router_jobs_due", "due_at"),
)
