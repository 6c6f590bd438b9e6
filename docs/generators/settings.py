"""settings.md, from the settings' classes: their fields, docstrings and the comments that head each group."""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise
from typing import get_args, get_origin

from pydantic import BaseModel

from repasse.runtime.settings import Settings

from .markdown import blocks, bounds, choices, notice, one_line, split_default, table

HEADS = "Variable", "Default", "Meaning"
INTRODUCTION = """\
Repasse is configured by environment variables. An empty one counts as unset, and a list is separated by commas.
With none set, `repasse serve` runs every service but HTTP in one process, on SQLite.

The guides have examples: [deployment](../guides/deployment.md) for Compose, Helm, the database's URL and TLS,
[models](../guides/models.md), [tools](../guides/tools.md) and [observability](../guides/observability.md)."""


def fields_of(model: type[BaseModel]) -> Iterator[tuple[str, str, str]]:
    """Each field's name, the comment above it and the docstring below it."""
    source = inspect.getsource(model)
    lines, (definition,) = source.splitlines(), ast.parse(source).body
    assert isinstance(definition, ast.ClassDef)
    docstrings = {
        field: inspect.cleandoc(ast.literal_eval(below.value))
        for field, below in pairwise(definition.body)
        if isinstance(below, ast.Expr)
    }
    for above, field in pairwise(definition.body):
        if isinstance(field, ast.AnnAssign):
            comment = "\n".join(line.strip(" #") for line in lines[above.end_lineno : field.lineno - 1])
            yield ast.unparse(field.target), comment.strip(), docstrings.get(field, "")


def row(model: type[BaseModel], prefix: str, name: str, docstring: str) -> tuple[str, str, str]:
    field, schema = model.model_fields[name], model.model_json_schema()["properties"][name]
    schema = schema.get("anyOf", [schema])[0]
    default, meaning = split_default(docstring)
    if field.is_required():
        default = "Required"
    elif field.default not in (None, [], {}):
        default = f"`{str(field.default).lower()}`"
    values = f"One of {choices(schema['enum'])}." if "enum" in schema else ""
    limits = "" if name.endswith("_port") else bounds(schema.get("minimum"), schema.get("maximum"))
    return f"`{prefix}{name.upper()}`", default, one_line(f"{meaning} {values} {limits}")


def sections() -> Iterator[str]:
    rows: list[tuple[str, str, str]] = []
    for name, comment, docstring in fields_of(Settings):
        annotation = Settings.model_fields[name].annotation
        is_nested = get_origin(annotation) is dict
        if comment or is_nested:
            yield table(HEADS, rows)
            rows = []
        if comment:
            yield f"## {comment}"
        if is_nested:
            model, prefix = get_args(annotation)[1], f"REPASSE_{name.upper()}__<NAME>__"
            yield inspect.cleandoc(model.__doc__)
            rows = [row(model, prefix, part, said) for part, _, said in fields_of(model)]
        else:
            rows.append(row(Settings, "REPASSE_", name, docstring))
    yield table(HEADS, rows)


def page() -> str:
    return blocks("# Settings", notice("services/runtime/settings.py"), INTRODUCTION, *sections())
