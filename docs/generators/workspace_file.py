"""The generated block of workspace-file.md, from workspace.proto, in the words of someone who writes YAML."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from repasse.client.files.values import JSON_FIELDS, short_names
from repasse.config.rules.validation.sizes import MAX_CHARS
from repasse.runtime.fields import is_map
from repasse.v1.workspace_pb2 import DESCRIPTOR

from .contracts import ENUMS, MEMBERS, MESSAGES, comments_in, compile_contracts
from .markdown import ROOT, blocks, choices, notice, one_line, split_default, table

START, END = "<!-- generated -->", "<!-- /generated -->"
SCALARS = {"string": "text", "bool": "switch", "int32": "whole number", "double": "number", "bytes": "base64"}
# The last sentence on a field of `Agent`, and the heading that it puts the field under.
SCOPES = {
    "": "Any agent",
    "LLM agents only.": "LLM agents only",
    "Not for a workflow or a routing-only agent.": "LLM agents that are not routing-only",
    "Roots only.": "Roots only",
    "Sub-agents only.": "Sub-agents only",
    "Loops only.": "Loops only",
}


@cache
def comments() -> dict[str, str]:
    """By `Message`, `Message.field` and `Enum.VALUE`."""
    file = next(file for file in compile_contracts() if file.name == DESCRIPTOR.name)
    comment, found = comments_in(file, between_lines="\n"), {}
    for index, message in enumerate(file.message_type):
        found[message.name] = comment(MESSAGES, index)
        for place, field in enumerate(message.field):
            found[f"{message.name}.{field.name}"] = one_line(comment(MESSAGES, index, MEMBERS, place))
    for index, enum in enumerate(file.enum_type):
        for place, value in enumerate(enum.value):
            found[f"{enum.name}.{value.name}"] = one_line(comment(ENUMS, index, MEMBERS, place))
    return found


def is_ours(message: Any) -> bool:
    return message is not None and message.name in DESCRIPTOR.message_types_by_name


def values_of(enum: Any) -> dict[str, str]:
    """Each as a file spells it, with its comment."""
    names = short_names(enum)
    return {names[value.number]: comments()[f"{enum.name}.{value.name}"] for value in enum.values if value.number}


def type_of(field: Any) -> str:
    message = field.message_type
    if field.enum_type:
        return f"{'list of any' if field.is_repeated else 'one'} of {choices(values_of(field.enum_type))}"
    if is_ours(message):
        name = f"[{message.name}](#{message.name.lower()})"
    elif message is None:
        scalar = next(word for kind, word in SCALARS.items() if field.type == getattr(field, f"TYPE_{kind.upper()}"))
        name = "JSON" if field.full_name in JSON_FIELDS else scalar
    else:
        name = "text" if is_map(field) else message.name.lower()
    if name in ("text", "JSON") and field.name in MAX_CHARS:
        name += f" ({MAX_CHARS[field.name]:,})"
    if not field.is_repeated:
        return name
    return f"map of {name}" if is_map(field) else f"list of {name}"


def row(field: Any, comment: str) -> tuple[str, ...]:
    default, meaning = split_default(comment)
    if field.type == field.TYPE_BOOL and not field.has_presence:
        default = "`false`"
    for name, said in values_of(field.enum_type).items() if field.enum_type else ():
        if said.lower() != f"{name}.":
            meaning += f"<br>`{name}`: {said}"
    return f"`{field.name}`", type_of(field), default, meaning


def section(message: Any, level: int) -> Iterator[str]:
    yield blocks(f"{'#' * level} {message.name}", comments()[message.name])
    rows: dict[str, list[tuple[str, ...]]] = {scope: [] for scope in SCOPES}
    for field in message.fields:
        comment = comments()[f"{message.name}.{field.name}"]
        scope = max((scope for scope in SCOPES if comment.endswith(scope)), key=len)
        rows[scope].append(row(field, comment.removesuffix(scope)))
    is_grouped = len(rows[""]) < len(message.fields)
    for scope, heading in SCOPES.items():
        if rows[scope]:
            yield blocks(f"**{heading}**" * is_grouped, table(("Field", "Type", "Default", "Meaning"), rows[scope]))


def reading_order(message: Any, seen: set[str], depth: int = 0) -> Iterator[tuple[Any, int]]:
    """Each message after the first that holds it, with the level of its heading."""
    seen.add(message.name)
    yield message, 2 if depth < 2 else 3
    for field in message.fields:
        if is_ours(field.message_type) and field.message_type.name not in seen:
            yield from reading_order(field.message_type, seen, depth + 1)


def page() -> str:
    messages = reading_order(DESCRIPTOR.message_types_by_name["WorkspaceFile"], set())
    sections = (part for message, level in messages for part in section(message, level))
    source = "the comments in protos/repasse/v1/workspace.proto, and `MAX_CHARS` in config's validation"
    before, after = re.split(f"(?s){START}.*{END}", (ROOT / "docs/reference/workspace-file.md").read_text("utf-8"))
    return before + blocks(START, notice(source), *sections, END) + after.rstrip()
