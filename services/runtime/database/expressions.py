"""The few SQL expressions that the two databases spell differently."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, ColumnElement, TableValuedAlias, Text, bindparam, column
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import NullType

# PostgreSQL's `insert` has `on_conflict_do_nothing` and `on_conflict_do_update`, which SQLite spells alike.
__all__ = ["NOW", "among", "entries", "greatest", "insert"]


class _Now(FunctionElement[int]):
    type = BigInteger()
    inherit_cache = True


class greatest(FunctionElement[int]):
    """The largest of some numbers, none of which is NULL."""

    type = BigInteger()
    inherit_cache = True


class _Among(FunctionElement[bool]):
    type = Boolean()
    inherit_cache = True


class _Entries(FunctionElement[Any]):
    name = "entries"
    inherit_cache = True


NOW = _Now()
"""The database's time in microseconds: the one clock that all replicas share."""


def among(of: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
    """`of IN list`, for a list of any length passed as one parameter."""
    return _Among(of, bindparam(parameter, type_=NullType())).as_comparison(1, 2)


def entries(parameter: str) -> TableValuedAlias:
    """A table of `key` and `value`, from a JSON object of texts that is passed as one parameter."""
    return _Entries(bindparam(parameter, type_=Text)).table_valued(
        column("key", Text), column("value", Text), name="entries"
    )


@compiles(_Entries)
def _entries(element: _Entries, compiler: SQLCompiler, **options: Any) -> str:
    text = compiler.process(element.clauses, **options)
    return f"json_each({text})" if compiler.dialect.name == "sqlite" else f"json_each_text(CAST({text} AS json))"


@compiles(_Now, "postgresql")
def _now_on_postgresql(element: _Now, compiler: SQLCompiler, **options: Any) -> str:
    return "CAST(date_part('epoch', statement_timestamp()) * 1000000 AS BIGINT)"


@compiles(_Now, "sqlite")
def _now_on_sqlite(element: _Now, compiler: SQLCompiler, **options: Any) -> str:
    return "now_microseconds()"


@compiles(greatest)
def _greatest(element: greatest, compiler: SQLCompiler, **options: Any) -> str:
    name = "max" if compiler.dialect.name == "sqlite" else "greatest"
    return f"{name}({compiler.process(element.clauses, **options)})"


@compiles(_Among)
def _among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    of, values = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{of} IN (SELECT value FROM json_each({values}))"
    return f"{of} = ANY({values})"
