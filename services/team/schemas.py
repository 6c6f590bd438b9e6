"""Checks values against users' JSON Schemas, at a bounded cost to the event loop.

A check starts here only if the schema and the value are small and no keyword can run away. One keyword's own work is
then linear in their sizes, and the time is read between keywords. Any other check, and one whose time
is up, goes to a worker. Both ways give the same result.
"""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, lru_cache

from jsonschema.exceptions import ValidationError
from jsonschema.protocols import Validator
from jsonschema.validators import extend

from ..runtime.workers.pool import OverLimit, Workers
from .json_schema import (
    TOO_DEEP,
    Keyword,
    draft_of,
    keywords_of,
    mismatch_by,
    parse_json,
    parse_schema,
    surely_fails,
    text_mismatch,
    validator_of,
)

__all__ = ["may_match", "mismatch_of", "parse_json", "text_mismatch_of"]

MAX_SECONDS = 2.0
_QUICK_SECONDS = 0.005
_QUICK_CHARS = 10_000
_QUICK_ITEMS = 1_000
# Each `false` in a list of schemas writes the whole value out, within one keyword.
_QUICK_FALSES = 8
# These run regular expressions or walk the schema by themselves.
_UNTIMED = ("patternProperties", "unevaluatedItems", "unevaluatedProperties")
# These do too, or lead out of the schema, if they hold text. Otherwise they are the names of properties.
_UNTIMED_TEXTS = ("pattern", "$schema", "$id", "id", "$dynamicRef", "$recursiveRef")

# The queue has no limit of its own, since a refusal would lose a turn, and turns are limited already.
_WORKERS = Workers("schema checks", slots=4, megabytes=256)
_DEADLINE: ContextVar[float] = ContextVar("deadline")


class _NotQuick(Exception):
    """The check belongs in a worker."""


async def mismatch_of(workspace: str, schema: str, value: object) -> str | None:
    """How a JSON value fails a schema, if it does. A check that passes a limit is a mismatch that names the limit."""
    try:
        text = json.dumps(value, ensure_ascii=False)
    except RecursionError:
        return TOO_DEEP
    return await text_mismatch_of(workspace, schema, text)


async def text_mismatch_of(workspace: str, schema: str, text: str) -> str | None:
    """How a text fails to be JSON that matches a schema, if it does."""
    with suppress(_NotQuick, RecursionError):
        return _quick_mismatch(schema, text)
    try:
        return await _WORKERS.run(workspace, MAX_SECONDS, text_mismatch, schema, text)
    except OverLimit as why:
        return f"checking it against the schema {why}"


async def may_match(workspace: str, schema: str, text: str) -> bool:
    """For a guard: JSON that meets a limit or an error, or has a type that the schema did not expect, may match."""
    with suppress(OverLimit):
        return not await _WORKERS.run(workspace, MAX_SECONDS, surely_fails, schema, text)
    return True


def _quick_mismatch(schema: str, text: str) -> str | None:
    is_small = max(len(schema), len(text)) <= _QUICK_CHARS and text.count(",") <= _QUICK_ITEMS
    if not is_small or (validator := _quick_validator(schema)) is None:
        raise _NotQuick
    try:
        value = parse_json(text)
    except ValueError:
        return text_mismatch(schema, text)
    _DEADLINE.set(time.thread_time() + _QUICK_SECONDS)
    if (found := mismatch_by(validator, value)) == TOO_DEEP:  # A worker has more of its stack to spare.
        raise _NotQuick
    return found


@lru_cache(maxsize=256)
def _quick_validator(schema: str) -> Validator | None:
    """Only small schemas come here, which bounds the cache's size."""
    parsed = parse_schema(schema)
    validator = validator_of(parsed, _timed_draft(draft_of(parsed)))
    return validator if _can_be_timed(validator.schema) else None


def _can_be_timed(part: object) -> bool:
    """It reads every map, whether or not that stands where a schema does, since a `$ref` can point anywhere."""
    if isinstance(part, list):
        return sum(item is False for item in part) <= _QUICK_FALSES and all(map(_can_be_timed, part))
    if not isinstance(part, dict):
        return True
    return not (
        any(keyword in part for keyword in _UNTIMED)
        or any(isinstance(part.get(keyword), str) for keyword in _UNTIMED_TEXTS)
        or (isinstance(reference := part.get("$ref"), str) and reference != "#" and not reference.startswith("#/"))
    ) and all(map(_can_be_timed, part.values()))


@cache
def _timed_draft(draft: type[Validator]) -> type[Validator]:
    keywords = {name: _timed(keyword) for name, keyword in keywords_of(draft).items()}
    kind: type[Validator] = extend(draft, keywords)  # type: ignore[no-untyped-call]
    return kind


def _timed(keyword: Keyword) -> Keyword:
    def check(*arguments: object) -> Iterator[ValidationError]:
        _stop_if_late()
        for error in keyword(*arguments) or ():
            _stop_if_late()
            yield error

    return check


def _stop_if_late() -> None:
    if time.thread_time() > _DEADLINE.get():
        raise _NotQuick
