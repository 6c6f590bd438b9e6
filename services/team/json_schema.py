"""What users' JSON Schemas mean. Its cost has no bound, so a service goes through `schemas`, or runs it in a worker."""

import json
import math
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from fractions import Fraction
from functools import cache, partial
from typing import Any, NoReturn

import regex
from jsonschema import Draft3Validator, Draft202012Validator, FormatChecker
from jsonschema.exceptions import SchemaError, ValidationError, best_match
from jsonschema.protocols import Validator
from jsonschema.validators import extend, validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

Keyword = Callable[..., Iterable[ValidationError] | None]

TOO_DEEP = "it is nested too deeply"
_HEADROOM = 20
_MAX_FAULT_CHARS = 500
_PATTERN_SECONDS = 0.25
_MAX_UNROLLED = 100_000
_MIN_REPEATS = re.compile(r"([)\s]?)\{(\d{1,20})")
_FORMATS = FormatChecker(formats=())
_KEYWORDS_FOR = {
    "number": "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
    "string": "pattern minLength maxLength",
    "array": "items prefixItems contains minItems maxItems uniqueItems",
    "object": "properties patternProperties additionalProperties required minProperties maxProperties",
    "boolean": "",
    "null": "",
}


def parse_json(text: str) -> object:
    """Raises ValueError for anything but standard JSON."""
    try:
        return json.loads(text, parse_float=_finite, parse_constant=_refuse_constant)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None


def schema_fault(schema: str) -> str | None:
    """Why the text is no JSON Schema, if it is not."""
    try:
        parsed = parse_schema(schema)
        draft_of(parsed).check_schema(parsed, format_checker=_FORMATS)  # type: ignore[call-arg]
        _check_parts(parsed)
    except Unresolvable as missing:
        return f"refers to {missing.ref}, which it does not hold; put that part under `$defs`"[:_MAX_FAULT_CHARS]
    except (TypeError, AttributeError):  # From a pointer that runs into a number, say.
        return "has a `$ref` that cannot be followed; point it at a schema under `$defs`"
    except re.error as error:
        return f"has a key of `patternProperties` that cannot be used: {error}"
    except SchemaError as error:
        return f"is not a valid JSON Schema at {error.json_path}: {error.message}"[:_MAX_FAULT_CHARS]
    except (ValueError, RecursionError) as error:
        return f"is not a JSON object: {error}"
    return None


def mismatch(schema: str, value: object) -> str | None:
    """How a value fails a schema that has no fault, if it does."""
    parsed = parse_schema(schema)
    return mismatch_by(validator_of(parsed, _extended(draft_of(parsed))), value)


def mismatch_by(validator: Validator, value: object) -> str | None:
    try:
        error = best_match(validator.iter_errors(value))  # type: ignore[arg-type]
    except Unresolvable as missing:
        return f"the schema refers to {missing.ref}, which it does not hold"
    except RecursionError:
        return TOO_DEEP
    except TimeoutError:
        return "a `pattern` in the schema takes too long on it"
    if error is None:
        return None
    # The path holds the value's own keys, whose escapes can spell half of a surrogate pair.
    return f"at {error.json_path}: {error.message}"[:_MAX_FAULT_CHARS].encode(errors="replace").decode()


def text_mismatch(schema: str, text: str) -> str | None:
    """How a text fails to be JSON that matches a schema, if it does."""
    try:
        value = parse_json(text)
    except ValueError as error:
        return f"it is not JSON: {error}"
    return mismatch(schema, value)


def surely_fails(schema: str, text: str) -> bool:
    """Whether JSON fails a schema by its values alone. A keyword that meets a type it is not for is a doubt."""
    parsed = parse_schema(schema)
    draft = draft_of(parsed)
    keywords = {name: partial(_only_for_its_type, name, keyword) for name, keyword in keywords_of(draft).items()}
    try:
        validator = validator_of(parsed, extend(draft, keywords))  # type: ignore[no-untyped-call]
        return bool(list(validator.iter_errors(parse_json(text))))  # type: ignore[arg-type]
    except Exception:
        return False


def _only_for_its_type(
    name: str, keyword: Keyword, validator: Validator, wanted: Any, value: Any, schema: object
) -> Iterable[ValidationError] | None:
    listed = wanted if isinstance(wanted, list) and name != "const" else [wanted]
    kinds = listed if name == "type" else [kind for kind, names in _KEYWORDS_FOR.items() if name in names.split()]
    if name in ("const", "enum"):
        kinds = [kind for kind in _KEYWORDS_FOR if any(validator.is_type(one, kind) for one in listed)]
    if kinds and not any(validator.is_type(value, kind) for kind in kinds):
        raise TypeError(name)
    return keyword(validator, wanted, value, schema)


def parse_schema(schema: str) -> dict[str, Any]:
    parsed = parse_json(schema)
    if not isinstance(parsed, dict) or not isinstance(parsed.get("$schema", ""), str):
        raise ValueError("expected a map of JSON Schema keywords")
    return parsed


def draft_of(schema: dict[str, Any]) -> type[Validator]:
    draft: type[Validator] = validator_for(schema, default=Draft202012Validator)
    if draft is Draft3Validator:
        raise SchemaError("draft 3 is not supported; remove `$schema`, or name draft 4 or later")
    return draft


def keywords_of(draft: type[Validator]) -> dict[str, Keyword]:
    own = {"pattern": _match_pattern, "uniqueItems": _match_unique, "multipleOf": _match_multiple}
    return {name: _with_headroom(keyword) for name, keyword in {**draft.VALIDATORS, **own}.items()}


def validator_of(schema: dict[str, Any], kind: type[Validator]) -> Validator:
    # `$schema` would bring the stock validator back at a `$ref` to the root. An empty registry fetches no URL.
    return kind({key: value for key, value in schema.items() if key != "$schema"}, registry=Registry())


@cache
def _extended(draft: type[Validator]) -> type[Validator]:
    kind: type[Validator] = extend(draft, keywords_of(draft))  # type: ignore[no-untyped-call]
    return kind


def _with_headroom(keyword: Keyword) -> Keyword:
    """The library's maps are written in Rust, which panics if it is the one to meet the limit on recursion."""

    def check(*arguments: object) -> Iterable[ValidationError] | None:
        _descend(_HEADROOM)
        return keyword(*arguments)

    return check


def _descend(levels: int) -> None:
    if levels:
        _descend(levels - 1)


@_FORMATS.checks("regex", raises=regex.error)
def _is_pattern(pattern: object) -> bool:
    """JSON Schema's patterns take `\\p{L}`, which only `regex` knows. It unrolls repeats, which can fill memory."""
    if not isinstance(pattern, str):
        return True
    repeats = [(of_group, max(int(count), 1)) for of_group, count in _MIN_REPEATS.findall(pattern)]
    once = sum(count for of_group, count in repeats if not of_group) + 1
    if once * math.prod(count for of_group, count in repeats if of_group) > _MAX_UNROLLED:
        raise SchemaError(f"a `pattern` asks for more than {_MAX_UNROLLED:,} repeats; use `minLength`")
    return bool(regex.compile(pattern))


def _match_pattern(validator: Validator, pattern: str, value: object, schema: object) -> Iterator[ValidationError]:
    """An everyday pattern such as `^(\\w+ ?)*$` can take years on the wrong text. This ends sooner than a worker."""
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


def _check_parts(schema: dict[str, Any]) -> None:
    """What the meta-schema lets through, and would fail on a value: a `$ref`, or a key's pattern, which `re` runs."""
    root: Resource[Any] = specification_with(schema.get("$schema", ""), default=DRAFT202012).create_resource(schema)
    waiting = [(root, Registry().with_resource(root.id() or "", root).crawl().resolver(root.id() or ""))]
    while waiting:
        part, resolver = waiting.pop()
        if isinstance(part.contents, dict) and isinstance(reference := part.contents.get("$ref"), str):
            resolver.lookup(reference)
        for pattern in part.contents.get("patternProperties", ()) if isinstance(part.contents, dict) else ():
            re.compile(pattern)
        waiting += [(inner, resolver.in_subresource(inner)) for inner in part.subresources()]


def _finite(written: str) -> float:
    if not math.isfinite(number := float(written)):
        raise ValueError("a number is too large")
    return number


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")
