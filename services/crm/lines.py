"""Lists of one-line texts gathered inside a query, so that one row holds a whole contact."""

from typing import Any

from sqlalchemy import Text
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class join_lines(FunctionElement[str]):
    """An aggregate. SQLAlchemy's `aggregate_strings` is rendered anew on each run, so it cannot be compiled once."""

    type = Text()
    inherit_cache = True


@compiles(join_lines)
def _join_lines(element: join_lines, compiler: SQLCompiler, **options: Any) -> str:
    column = compiler.process(element.clauses, **options)
    return (
        f"group_concat({column}, char(10))" if compiler.dialect.name == "sqlite" else f"string_agg({column}, chr(10))"
    )


def split_lines(joined: str | None) -> list[str]:
    return joined.split("\n") if joined else []
