"""Writes a `WorkspaceFile` as YAML that loads back to the same message."""

import copy
import hashlib
import io
import json
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message
from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from repasse.internal.v1.scenario_pb2 import Scenario
from repasse.v1.workspace_pb2 import Document, SharedFile, WorkspaceFile

from ...runtime.fields import is_map
from .durations import format_duration
from .nodes import TAG
from .values import JSON_FIELDS, json_text, short_names

_MAX_INLINE_CHARS = 80
_MAX_JSON_DEPTH = 32
# An agent reads best with its own settings first.
_LAST = "sub_agents"


def dump_file(file: WorkspaceFile | Scenario) -> str:
    """Documents and shared files are written as a path and a hash, without their content."""
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 2**31
    yaml.serialize(_message(file), text)
    return text.getvalue()


def _message(message: Message) -> Node:
    if isinstance(message, Duration):
        return _text(format_duration(message))
    if isinstance(message, Document | SharedFile) and message.content:
        message = copy.copy(message)
        message.sha256 = hashlib.sha256(message.content).hexdigest()
        message.ClearField("content")
    fields = sorted(message.ListFields(), key=lambda pair: pair[0].name == _LAST)
    return _map({field.name: _field(field, value) for field, value in fields})


def _field(field: FieldDescriptor, value: Any) -> Node:
    if is_map(field):
        return _map({key: _text(value[key]) for key in sorted(value)})
    return _list([_value(field, item) for item in value]) if field.is_repeated else _value(field, value)


def _value(field: FieldDescriptor, value: Any) -> Node:
    if field.message_type is not None:
        return _message(value)
    if field.enum_type is not None:
        return _text(short_names(field.enum_type).get(value, str(value)))
    if field.full_name in JSON_FIELDS:
        return _json_field(value)
    return _plain(value)


def _json_field(text: str) -> Node:
    """A map if that loads back to this very text. JSON spaced in another way stays text."""
    try:
        value = json.loads(text)
        if isinstance(value, dict | list) and json_text(value) == text and "\\u0000" not in text:
            return _plain(value)
    except (ValueError, RecursionError):
        pass
    return _text(text)


def _plain(value: object, depth: int = 0) -> Node:
    if depth > _MAX_JSON_DEPTH:
        raise ValueError("too deep to load back as a map")
    if isinstance(value, dict):
        return _map({key: _plain(item, depth + 1) for key, item in value.items()})
    if isinstance(value, list):
        return _list([_plain(item, depth + 1) for item in value])
    if isinstance(value, str):
        return _text(value)
    return ScalarNode(TAG + ("null" if value is None else type(value).__name__), json.dumps(value))


def _text(text: str) -> Node:
    if not text.replace("\n", "").replace("\u200d", "").isprintable() or text.startswith(("\n", " ")):
        return ScalarNode(TAG + "str", text, style='"')
    return ScalarNode(TAG + "str", text, style="|" if "\n" in text else None)


def _map(entries: dict[str, Node]) -> Node:
    return MappingNode(TAG + "map", [(_text(key), value) for key, value in entries.items()], flow_style=False)


def _list(items: list[Node]) -> Node:
    words = all(isinstance(item, ScalarNode) and item.style is None and item.value[:1].isalnum() for item in items)
    inline = words and sum(len(item.value) + 2 for item in items) <= _MAX_INLINE_CHARS
    return SequenceNode(TAG + "seq", items, flow_style=inline)
