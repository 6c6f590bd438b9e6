"""How single values are spelled in a file: numbers, switches, short enum names, and JSON written as YAML."""

import base64
import json
import re
from functools import cache
from typing import Any

from google.protobuf.descriptor import EnumDescriptor, FieldDescriptor
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from .nodes import kind_of, pairs_of, refuse_split, text_of

JSON_FIELDS = frozenset(
    f"repasse.v1.{name}"
    for name in (
        "Agent.input_schema",
        "Agent.output_schema",
        "ApprovalRule.when",
        "HttpTool.parameters",
        "HttpTool.body",
        "Webhook.body",
        "ScriptCall.arguments",
    )
) | frozenset(
    f"repasse.internal.v1.{name}"
    for name in (
        "StandIn.arguments",
        "StandIn.returns",
        "StandIn.fails",
        "StandIn.parameters",
        "ExpectedCall.arguments",
    )
)
"""Text in the contract, because `Struct` would reorder keys and turn 10 into 10.0."""

_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,10}")
_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def read_value(field: FieldDescriptor, node: Node) -> Any:
    """The value of a field that is no message. Raises ValueError with the mend."""
    if field.full_name in JSON_FIELDS and isinstance(node, MappingNode | SequenceNode):
        return json_text(_json_value(node))
    text = text_of(node)
    if field.type == field.TYPE_STRING:
        return text
    word, shown = text.strip().lower(), repr(text[:40])
    if field.enum_type is not None:
        return _enum_number(field.enum_type, word, shown)
    if field.type == field.TYPE_BOOL:
        if word not in _SWITCHES:
            raise ValueError(f"expected true or false, not {shown}")
        return _SWITCHES[word]
    if field.type == field.TYPE_DOUBLE:
        if not _NUMBER.fullmatch(word):
            raise ValueError(f"expected a number with a decimal point, such as 0.7, not {shown}")
        return float(word)
    if field.type == field.TYPE_INT32:
        if not _INTEGER.fullmatch(word) or abs(int(word)) >= 2**31:
            raise ValueError(f"expected a whole number of up to 9 digits, with no separator, not {shown}")
        return int(word)
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise ValueError("expected base64; or leave it out, so that the file at `path` is read") from None


def json_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


@cache
def short_names(enum: EnumDescriptor) -> dict[int, str]:
    """`STAGE_KIND_WON` is `won`."""
    prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
    return {value.number: value.name.removeprefix(prefix).lower() for value in enum.values}


def _enum_number(enum: EnumDescriptor, word: str, shown: str) -> int:
    word = word.replace("-", "_").replace(" ", "_")
    for number, name in short_names(enum).items():
        abbreviates = enum.name == "Weekday" and len(word) >= 3 and name.startswith(word)
        if abbreviates or word in (name, enum.values_by_number[number].name.lower()):
            return number
    choices = ", ".join(name for number, name in short_names(enum).items() if number)
    raise ValueError(f"{shown} is not one of: {choices}")


def _json_value(node: Node) -> object:
    if isinstance(node, SequenceNode):
        return [_json_value(item) for item in node.value]
    if isinstance(node, MappingNode):
        found = {}
        for key, value in pairs_of(node):
            if isinstance(key, MappingNode):
                raise ValueError("put a value that starts with '{{' in quotes")
            refuse_split(node, key, value)
            if (name := text_of(key)) in found:
                raise ValueError(f"the key {name[:40]!r} is written twice; keep one")
            found[name] = _json_value(value)
        return found
    text, kind = text_of(node), kind_of(node)
    if kind == "null":
        return None
    if kind == "bool":
        return _SWITCHES.get(text.lower(), text)
    # What only YAML takes for a number or a date, such as a postcode with a leading zero, stays text.
    return json.loads(text) if kind in ("int", "float") and _JSON_NUMBER.fullmatch(text) else text
