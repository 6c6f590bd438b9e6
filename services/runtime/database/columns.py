"""Columns whose defaults live in the database, and indexes that both databases spell alike."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Index, Text, false, text


def number_column(name: str) -> Column[Any]:
    return Column(name, BigInteger, nullable=False, server_default="0")


def text_column(name: str) -> Column[Any]:
    return Column(name, Text, nullable=False, server_default=text("''"))


def flag_column(name: str) -> Column[Any]:
    return Column(name, Boolean, nullable=False, server_default=false())


def partial_index(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, postgresql_where=text(where), sqlite_where=text(where))
