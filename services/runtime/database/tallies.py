"""Keeps a tally in a table."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from sqlalchemy import ColumnElement, Insert, Integer, Table, bindparam

from ..tally import Tally, TallyLine
from .expressions import greatest, insert
from .queries import Queries, merging

_ROWS_AT_ONCE = 25


def tally_in(queries: Queries, table: Table) -> Tally:
    """The table's columns are a key's parts, a text for the line's id, and the totals. The line's id is part of its
    primary key.

        async with tally_in(database, visits).kept() as tally:  # visits: workspace, day, line; people, pages
            tally.add((workspace, day), 1, pages)

    To read: `await tally.flush()`, then sum the totals by key.
    """
    return Tally(partial(_write, queries, table))


async def _write(queries: Queries, table: Table, lines: Sequence[TallyLine]) -> None:
    # In one order, so that two replicas that write the same lines do not deadlock.
    rows = sorted((*line.key, line.id, *line.totals) for line in lines)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        values = {f"{name}_{at}": value for at, row in enumerate(some) for name, value in _named(table, row)}
        await queries.run(_upsert(table, len(some)), **values)


def _named(table: Table, row: Sequence[object]) -> list[tuple[str, object]]:
    return list(zip(table.c.keys(), row, strict=True))


@cache
def _upsert(table: Table, rows: int) -> Insert:
    values = [{c.name: bindparam(f"{c.name}_{at}", type_=c.type) for c in table.c} for at in range(rows)]
    return merging(insert(table).values(values), table, greater_totals)


def greater_totals(stored: Any, new: Any) -> dict[str, ColumnElement[Any]]:
    return {c.name: greatest(c, new[c.name]) for c in stored if isinstance(c.type, Integer) and not c.primary_key}
