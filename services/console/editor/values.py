"""A field's value as a form holds it, which is a list of texts, and back."""

import math
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from repasse.v1 import workspace_pb2 as pb

from ...client.files import format_duration
from ...team import agents
from .fields import Field
from .paths import holder_of
from .quantities import read_duration, read_number, read_whole_number

_SWITCHES = {pb.AGENT_MODE_TASK: ["returns"], pb.AGENT_MODE_SINGLE_TURN: []}


class Unreadable(Exception):
    """Holds `wording`'s key for what to type instead."""


def descriptor_of(message: Message, field: Field) -> Any:
    holder, name = holder_of(message, field.path)
    return holder.DESCRIPTOR.fields_by_name[name]


def show(message: Any, field: Field) -> list[str]:
    holder, name = holder_of(message, field.path)
    kind, value = descriptor_of(message, field), getattr(holder, name)
    if field.widget == "mode":
        return _SWITCHES.get(value, ["returns", "hands_on"])
    if field.widget in ("switch", "routing_only"):
        return ["on"] if (holder.HasField(name) if kind.has_presence else value) else []
    if field.widget == "pairs":
        return [text for pair in sorted(value.items()) for text in pair]
    if field.widget == "lines":
        return ["\n".join(value)]
    if field.path == "crm.tools":
        return [_text(kind, tool) for tool in value or agents.CRM_TOOLS if tool != pb.CRM_TOOL_NONE]
    if field.inherited and not value:
        return [kind.enum_type.values[0].name]
    if kind.is_repeated:
        return [_text(kind, item) for item in value]
    if kind.has_presence and not holder.HasField(name):
        return [agents.FAILURE_REPLY if field.path == "failure_reply" else ""]
    return [_text(kind, value) if value or kind.has_presence or kind.enum_type else ""]


def write(message: Any, field: Field, texts: list[str]) -> None:
    kind = descriptor_of(message, field)
    filled = [text for text in texts if text.strip()]
    value: object
    if field.widget == "mode":
        value = next((mode for mode, switches in _SWITCHES.items() if switches == filled), None)
    elif field.widget in ("switch", "routing_only") and kind.message_type:
        value = {} if filled else None
    elif field.widget == "pairs":
        value = _pairs(texts)
    elif field.widget == "lines":
        value = [line.strip() for text in filled for line in text.splitlines() if line.strip()]
    elif field.path == "crm.tools":
        tools = [_value(kind, text) for text in filled]
        value = None if set(tools) == set(agents.CRM_TOOLS) else tools or [pb.CRM_TOOL_NONE]
    elif kind.is_repeated:
        value = [_value(kind, text.strip()) for text in dict.fromkeys(filled)]
    elif filled:
        value = _value(kind, filled[0] if "\n" in filled[0] else filled[0].strip())
        # Each enum's first value is its default, and a default is left unset.
        value = None if kind.enum_type and value == 1 and not field.inherited else value
    else:
        value = "" if field.path == "failure_reply" else None
    holder, name = holder_of(message, field.path)
    given = type(holder)(**{name: value})
    clear(message, field)
    if given.ListFields():
        holder_of(message, field.path)[0].MergeFrom(given)


def clear(message: Any, field: Field) -> None:
    group, _, name = field.path.rpartition(".")
    if not group:
        message.ClearField(name)
    elif message.HasField(group):
        getattr(message, group).ClearField(name)
        # An empty group under a switch is the switch left on. Any other empty group would only be a fault.
        if group != field.under and not getattr(message, group).ListFields():
            message.ClearField(group)


def _text(kind: Any, value: Any) -> str:
    if kind.enum_type:
        return str(kind.enum_type.values_by_number.get(value or 1, kind.enum_type.values[1]).name)
    return format_duration(value) if kind.message_type else str(value)


def _value(kind: Any, text: str) -> object:
    try:
        if kind.enum_type:
            return kind.enum_type.values_by_name[text].number
        if kind.message_type:
            return read_duration(text)
        if kind.type == FieldDescriptor.TYPE_INT32:
            return _within(read_whole_number(text), 2**31)
        if kind.type == FieldDescriptor.TYPE_DOUBLE:
            return _within(float(read_number(text)), math.inf)
    except KeyError:
        raise Unreadable("unreadable.choice") from None
    except ValueError:
        whole = "unreadable.whole_number" if kind.type == FieldDescriptor.TYPE_INT32 else "unreadable.number"
        raise Unreadable("unreadable.duration" if kind.message_type else whole) from None
    return text != "False" if kind.type == FieldDescriptor.TYPE_BOOL else text


def _within(number: float, bound: float) -> float:
    if not abs(number) < bound:
        raise ValueError(number)
    return number


def _pairs(texts: list[str]) -> dict[str, str]:
    pairs = [(name.strip(), value) for name, value in zip(texts[::2], texts[1::2], strict=False) if name or value]
    if len(dict(pairs)) < len(pairs) or "" in dict(pairs):
        raise Unreadable("unreadable.pairs")
    return dict(pairs)
