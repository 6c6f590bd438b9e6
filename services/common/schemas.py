"""Users' JSON Schemas, which travel as JSON text."""

import json
import math
from collections.abc import Hashable, Iterator
from fractions import Fraction
from functools import lru_cache
from typing import Any, NoReturn

import regex
from jsonschema import Draft202012Validator
from jsonschema.exceptions import SchemaError, ValidationError, best_match
from jsonschema.protocols import Validator
from jsonschema.validators import extend, validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

_MOST_FAULT_CHARS = 500
_PATTERN_SECONDS = 0.25


def parse_json(text: str) -> object:
    """Raises ValueError for anything but standard JSON."""
    try:
        return json.loads(text, parse_float=_finite, parse_constant=_refuse_constant)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def schema_fault(schema: str) -> str | None:
    """Why the text is no JSON Schema, if it is not."""
    try:
        _validator(schema)
        _follow_references(json.loads(schema))
    except Unresolvable as missing:
        return f"refers to {missing.ref}, which it does not hold; put that part under `$defs`"[:_MOST_FAULT_CHARS]
    except (TypeError, AttributeError):  # From a pointer that runs into a number, say.
        return "has a `$ref` that cannot be followed; point it at a schema under `$defs`"
    except SchemaError as error:
        return f"is not a valid JSON Schema at {error.json_path}: {error.message}"[:_MOST_FAULT_CHARS]
    except (ValueError, RecursionError) as error:
        return f"is not a JSON object: {error}"
    return None


def mismatch(schema: str, value: object) -> str | None:
    """How a value fails a schema, if it does."""
    try:
        error = best_match(_validator(schema).iter_errors(value))  # type: ignore[arg-type]
    except Unresolvable as missing:
        return f"the schema refers to {missing.ref}, which it does not hold"
    except RecursionError:
        return "it is nested too deeply"
    except TimeoutError:
        return "a `pattern` in the schema takes too long on it"
    if error is None:
        return None
    # The path holds the value's own keys, whose escapes can spell half of a surrogate pair.
    return f"at {error.json_path}: {error.message}"[:_MOST_FAULT_CHARS].encode(errors="replace").decode()


def text_mismatch(schema: str, text: str) -> str | None:
    """How a text fails to be JSON that matches a schema, if it does."""
    try:
        value = parse_json(text)
    except ValueError as error:
        return f"it is not JSON: {error}"
    return mismatch(schema, value)


@lru_cache(maxsize=1024)
def _validator(schema: str) -> Validator:
    parsed = parse_json(schema)
    if not isinstance(parsed, dict) or not isinstance(parsed.get("$schema", ""), str):
        raise ValueError("expected a map of JSON Schema keywords")
    kind = validator_for(parsed, default=Draft202012Validator)
    kind.check_schema(parsed)
    keywords = {"pattern": _match_pattern, "uniqueItems": _match_unique, "multipleOf": _match_multiple}
    bounded = extend(kind, keywords)  # type: ignore[no-untyped-call]
    # `$schema` would bring the stock validator back at a `$ref` to the root. An empty registry fetches no URL.
    validator: Validator = bounded(
        {key: value for key, value in parsed.items() if key != "$schema"}, registry=Registry()
    )
    return validator


def _match_pattern(validator: Validator, pattern: str, value: object, schema: object) -> Iterator[ValidationError]:
    """An everyday pattern such as `^(\\w+ ?)*$` can take years on the wrong text, and would stall every other turn."""
    if isinstance(value, str) and not regex.search(pattern, value, timeout=_PATTERN_SECONDS):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _match_unique(validator: Validator, unique: bool, value: object, schema: object) -> Iterator[ValidationError]:
    """The stock check compares every pair of objects, which takes minutes on a long message."""
    if unique and isinstance(value, list) and len(set(map(_hashable, value))) < len(value):
        yield ValidationError("an item is repeated")


def _hashable(value: object) -> Hashable:
    """In JSON, 1 equals 1.0 and differs from true."""
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def _match_multiple(validator: Validator, unit: float, value: object, schema: object) -> Iterator[ValidationError]:
    """In decimal, as the numbers were written: in binary, 19.99 is no multiple of 0.01."""
    if type(value) in (int, float) and Fraction(str(value)) % Fraction(str(unit)):
        yield ValidationError(f"{value} is not a multiple of {unit}")


def _follow_references(schema: dict[str, Any]) -> None:
    root: Resource[Any] = specification_with(schema.get("$schema", ""), default=DRAFT202012).create_resource(schema)
    waiting = [(root, Registry().with_resource(root.id() or "", root).crawl().resolver(root.id() or ""))]
    while waiting:
        part, resolver = waiting.pop()
        if isinstance(part.contents, dict) and isinstance(reference := part.contents.get("$ref"), str):
            resolver.lookup(reference)
        waiting += [(inner, resolver.in_subresource(inner)) for inner in part.subresources()]


def _finite(written: str) -> float:
    if not math.isfinite(number := float(written)):
        raise ValueError("a number is too large")
    return number


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")
