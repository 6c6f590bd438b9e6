"""Many rows as one parameter, so that one statement writes them all, however many they are."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Subquery, Table, Text, bindparam, literal_column, select, true
from sqlalchemy.dialects.postgresql import Insert, insert
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class _Rows(FunctionElement[Any]):
    name = "rows"
    inherit_cache = True


class _Cell(FunctionElement[Any]):
    inherit_cache = True


def batch_of(table: Table, *names: str) -> Subquery:
    """The rows in the parameter `batch`, as those columns of the table. None of them may hold bytes."""
    cells = []
    for place, name in enumerate(names):
        cell = _Cell(literal_column(str(place)))
        cell.type = table.c[name].type
        cells.append(cell.label(name))
    return select(*cells).select_from(_Rows(bindparam("batch", type_=Text)).alias("given")).subquery("batch")


def insert_batch(table: Table, *names: str, **shared: ColumnElement[Any]) -> Insert:
    """Inserts the rows in the parameter `batch`, in their order. `shared` gives the columns that are alike in all."""
    # Without a WHERE, SQLite would take an ON CONFLICT for part of a join.
    rows = select(batch_of(table, *names), *shared.values()).where(true())
    return insert(table).from_select([*names, *shared], rows)


def batch(rows: Iterable[Sequence[object]]) -> str:
    return json.dumps(list(rows), ensure_ascii=False)


@compiles(_Rows)
def _rows(element: _Rows, compiler: SQLCompiler, **options: Any) -> str:
    text = compiler.process(element.clauses, **options)
    return f"json_each({text})" if compiler.dialect.name == "sqlite" else f"jsonb_array_elements({text}::jsonb)"


@compiles(_Cell)
def _cell(element: _Cell, compiler: SQLCompiler, **options: Any) -> str:
    place = compiler.process(element.clauses, **options)
    if compiler.dialect.name == "sqlite":
        return f"json_extract(given.value, '$[{place}]')"
    return f"CAST(given.value ->> {place} AS {element.type.compile(compiler.dialect)})"
