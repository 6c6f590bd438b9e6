"""Inserts that share a round trip to PostgreSQL: with the update that they depend on, or with a commit."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain, groupby
from typing import Any

import asyncpg
from sqlalchemy import Select, Table, Update, bindparam, insert, select

from .queries import Database, Duplicate, NewRow, Queries, insert_into

# Each number of rows is another statement to prepare and to keep.
_MAX_ROWS = 13


async def update_and_insert(
    queries: Queries, /, update: Update, parameters: Mapping[str, object], rows: Sequence[NewRow]
) -> bool:
    """Rows past `_MAX_ROWS` take a round trip each, in a transaction."""
    if len(rows) > _MAX_ROWS and isinstance(queries, Database):
        async with queries.transaction() as transaction:
            return await update_and_insert(transaction, update, parameters, rows)
    joined = rows[:_MAX_ROWS]
    statement, names = _statement(update, tuple([(table, tuple(values)) for table, values in joined]))
    arguments = dict(zip(names, chain.from_iterable(values.values() for _, values in joined), strict=True))
    try:
        found = await queries.row(statement, **parameters, **arguments) is not None
        for table, values in rows[_MAX_ROWS:] if found else ():
            await queries.run(insert_into(table), **values)
    except asyncpg.UniqueViolationError as error:
        raise Duplicate from error
    return found


@lru_cache(maxsize=256)
def _statement(update: Update, rows: tuple[tuple[Table, tuple[str, ...]], ...]) -> tuple[Select[Any], list[str]]:
    """The statement, and the names of the rows' parameters in order."""
    updated = update.cte("updated")
    statement, names = select(updated), []
    for number, (table, columns) in enumerate(rows):
        values = [bindparam(f"row{number}_{column}", type_=table.c[column].type) for column in columns]
        inserted = insert(table).from_select(columns, select(*values).select_from(updated))
        statement = statement.add_cte(inserted.cte(f"row{number}"))
        names += [value.key for value in values]
    return statement, names


def commit_with(rows: Sequence[NewRow]) -> str:
    """Only a query with no parameters can hold several statements, so the values are spelled out."""
    statements = []
    for (table, columns), alike in groupby(rows, lambda row: (row[0], ", ".join(row[1]))):
        values = ", ".join(f"({', '.join(map(_spell, row.values()))})" for _, row in alike)
        statements.append(f"INSERT INTO {table.name} ({columns}) VALUES {values}")
    return "; ".join([*statements, "COMMIT"])


def _spell(value: object) -> str:
    """In digits alone, so that no text can end its quotes."""
    if isinstance(value, str):
        return f"convert_from({_spell(value.encode())}, 'UTF8')"
    return f"decode('{value.hex()}', 'hex')" if isinstance(value, bytes) else f"{value:d}"
