"""An `output_schema` as each provider's structured output. One that a provider cannot take goes in the prompt alone."""

import json
from collections.abc import Iterator
from typing import Any

from ..memo import memo
from .dialogue import Json

# Anthropic closes every object and refuses recursion, so it would narrow or refuse a schema with any of these.
_BEYOND_ANTHROPIC = {"$ref", "$defs", "allOf", "anyOf", "oneOf", "if", "patternProperties", "prefixItems"}
_MAX_LOOSE_PROPERTIES = 16
REFUSED_AT_THE_TOP = {"allOf", "anyOf", "oneOf", "not", "enum"}


@memo
def openai_format(schema: str) -> Json | None:
    parsed = json.loads(schema or "{}")
    if parsed.get("type") != "object" or "properties" not in parsed or parsed.keys() & REFUSED_AT_THE_TOP:
        return None
    if _has_open_array(parsed):
        return None
    return {"name": "result", "schema": parsed, "strict": False}


@memo
def anthropic_format(schema: str) -> Json | None:
    from anthropic import transform_schema

    parsed = json.loads(schema or "{}")
    loose = 0
    for node in _nodes(parsed):
        if not _is_plain(node):
            return None
        loose += len(node.get("properties", {}).keys() - node.get("required", ()))
        loose += isinstance(node["type"], list)
    # Optional properties and unions multiply the grammar that the provider compiles, and it limits both.
    if loose > _MAX_LOOSE_PROPERTIES:
        return None
    return {"type": "json_schema", "schema": transform_schema(parsed)}


def _has_open_array(value: object) -> bool:
    if not isinstance(value, dict):
        return isinstance(value, list) and any(map(_has_open_array, value))
    kind = value.get("type")
    is_array = kind == "array" or (isinstance(kind, list) and "array" in kind)
    return (is_array and not isinstance(value.get("items"), dict)) or any(map(_has_open_array, value.values()))


def _nodes(schema: Any) -> Iterator[Any]:
    yield schema
    for child in schema.get("properties", {}).values():
        yield from _nodes(child)
    if "items" in schema:
        yield from _nodes(schema["items"])


def _is_plain(node: object) -> bool:
    if not isinstance(node, dict) or "type" not in node or node.keys() & _BEYOND_ANTHROPIC:
        return False
    if "object" in node["type"]:
        properties = node.get("properties", {})
        listed = bool(properties) and all(name in properties for name in node.get("required", ()))
        return listed and node.get("additionalProperties", False) is False
    return "array" not in node["type"] or "items" in node
