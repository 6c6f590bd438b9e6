"""Fills a `WorkspaceFile` from YAML or JSON by its descriptors, so that the contract is the only schema."""

import difflib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from repasse.internal.v1.scenario_pb2 import ExpectedCall
from repasse.v1 import workspace_pb2 as pb
from repasse.v1.config_pb2 import Finding

from ...runtime.fields import is_map
from .durations import parse_duration
from .folder import Folder, read_text
from .nodes import (
    NO_BREAK_SPACE,
    RETYPE_SPACES,
    Malformed,
    compose,
    is_blank,
    kind_of,
    line_of,
    pairs_of,
    refuse_split,
    text_of,
)
from .values import read_value

_MAX_FAULTS = 1_000
_HOURS = re.compile(r" *([0-9:]+) *[-–] *([0-9:]+) *")
_SEPARATOR = re.compile("[,;]")
_SHORT_HOUR = re.compile(r"^[0-9]:")
_COMMENT_AS_VALUE = re.compile(r"""["']? *: +#\S""")
# The contract cannot tell an empty list from an unset one, and for these, unset means "all".
_NEVER_EMPTY = {
    "repasse.v1.CrmAccess.move_to": "name a stage; to forbid moves, leave move_deal out of `crm.tools`",
    "repasse.v1.McpAccess.allow": "name a tool; to allow none, take the server out of this agent's list",
    "repasse.v1.AllowedHours.days": "name a day, or remove it to mean every day",
}
_NOT_EMPTY = {**_NEVER_EMPTY, "repasse.v1.WorkspaceFile.opt_out_words": "name a word, or remove it for the usual ones"}


@dataclass
class LoadedFile:
    file: pb.WorkspaceFile = field(default_factory=pb.WorkspaceFile)
    """As much as could be read. A faulty item of a list keeps its place, empty."""
    faults: list[Finding] = field(default_factory=list)
    """Faults of shape. One in the file as a whole, such as its syntax, has the field ""."""
    lines: dict[str, int] = field(default_factory=dict, repr=False)

    def line_of(self, field: str) -> int:
        """The line of a field's path, or of its nearest ancestor that is in the file."""
        while field and field not in self.lines:
            field = field[: max(field.rfind("."), field.rfind("["), 0)]
        return self.lines.get(field, 1)


def load_file(path: Path) -> LoadedFile:
    try:
        text = read_text(path)
    except ValueError as error:
        return LoadedFile(faults=[Finding(message=str(error))])
    return load_text(text, path.parent)


def load_text(text: str, folder: Path | None = None) -> LoadedFile:
    """With no `folder`, nothing is read from the disk, and the path of a document or a skill is a fault."""
    return _load(text, Folder(folder), None, "`workspace:` and `agents:`")


def load_into(message: Message, path: Path, keys: str) -> LoadedFile:
    """Fills another kind of message by the same rules, and gives its faults and lines. `keys` are its usual ones."""
    try:
        return _load(read_text(path), Folder(None), message, keys)
    except ValueError as error:
        return LoadedFile(faults=[Finding(message=str(error))])


def _load(text: str, folder: Folder, message: Message | None, keys: str) -> LoadedFile:
    text = text.removeprefix("\ufeff")
    try:
        root = compose(text)
    except Malformed as fault:
        return LoadedFile(faults=[Finding(message=f"the file {fault}")], lines={"": fault.line})
    if not isinstance(root, MappingNode):
        return LoadedFile(faults=[Finding(message=f"the file must be a map with {keys} in it")])
    reader = _Reader(text, folder)
    with reader.at("", root):
        reader.fill(reader.loaded.file if message is None else message, root, "")
    return reader.loaded


class _Reader:
    """A ValueError becomes a fault at the field being read, and reading goes on with the next."""

    def __init__(self, text: str, folder: Folder) -> None:
        self.loaded = LoadedFile()
        self._text = text
        self._folder = folder

    @contextmanager
    def at(self, path: str, node: Node) -> Iterator[None]:
        self.loaded.lines[path] = line_of(node)
        try:
            yield
        except ValueError as error:
            if len(self.loaded.faults) < _MAX_FAULTS:
                self.loaded.faults.append(Finding(field=path, message=str(error)))

    def fill(self, message: Message, node: Node, path: str) -> None:
        message.SetInParent()
        if isinstance(message, Duration):
            message.CopyFrom(parse_duration(node.value if isinstance(node, ScalarNode) else "..."))
        elif isinstance(node, MappingNode):
            self._fill_fields(message, node, path)
        elif not (isinstance(node, ScalarNode) and self._fill_shorthand(message, node)):
            names = ", ".join(field.name for field in message.DESCRIPTOR.fields[:3])
            raise ValueError(f"expected a map, with fields such as {names}")
        if isinstance(message, pb.Document | pb.SharedFile) and message.path and not message.content:
            message.content = self._folder.document(message.path, message.sha256)
        if isinstance(message, pb.AllowedHours):
            message.start, message.end = (_SHORT_HOUR.sub(r"0\g<0>", time) for time in (message.start, message.end))

    def _fill_shorthand(self, message: Message, node: Node) -> bool:
        if isinstance(message, pb.McpAccess | pb.Stage):
            message.name = text_of(node)
        elif isinstance(message, ExpectedCall):
            message.tool = text_of(node)
        elif isinstance(message, pb.ContactField):
            message.key = text_of(node)
        elif isinstance(message, pb.Document):
            message.path = text_of(node)
        elif isinstance(message, pb.Skill):
            message.CopyFrom(self._folder.skill(text_of(node)))
        elif isinstance(message, pb.AllowedHours):
            if not (hours := _HOURS.fullmatch(node.value)):
                raise ValueError("expected a span such as 08:00-20:00, or a map with start, end and days")
            message.start, message.end = hours.groups()
        else:
            return is_blank(node)
        return True

    def _fill_fields(self, message: Message, node: Node, path: str) -> None:
        descriptor = cast(Descriptor, message.DESCRIPTOR)
        seen: dict[str, int] = {}
        for key, value in pairs_of(node):
            if len(self.loaded.faults) >= _MAX_FAULTS:
                return
            name = text_of(key)
            field = descriptor.fields_by_name.get(name) or descriptor.fields_by_camelcase_name.get(name)
            if field and field.name == "parameters" and isinstance(value, MappingNode):
                field = descriptor.fields_by_name.get("named_parameters", field)
            name = field.name if field else name[:100]
            where = f"{path}.{name}" if path else name
            with self.at(where, key):
                if field is None:
                    refuse_split(node, key, value)
                    raise ValueError(_unknown(name, descriptor))
                _refuse_repeat(name, key, seen)
                if (group := field.containing_oneof) and (rival := message.WhichOneof(group.name)):
                    raise ValueError(f"cannot stand beside `{rival}`; keep one")
                if is_blank(value):
                    self._check_blank(field, key)
                self._fill_field(message, field, value, where)

    def _check_blank(self, field: FieldDescriptor, key: Node) -> None:
        """A key with nothing after it is unset, except where its writer may have meant something else."""
        if field.type == field.TYPE_STRING and not field.is_repeated:
            self._refuse_comment(key)
        if field.full_name == "repasse.v1.Agent.failure_reply":
            raise ValueError('has no value; write "" for no reply, or remove it for the default')
        if field.full_name in _NEVER_EMPTY or field.full_name == "repasse.v1.CrmAccess.tools":
            raise ValueError("has no value; list what is allowed, or remove it to allow all")

    def _refuse_comment(self, key: Node) -> None:
        if _COMMENT_AS_VALUE.match(self._text, key.end_mark.index):
            raise ValueError("'#' starts a comment; put the value in quotes")

    def _fill_field(self, message: Message, field: FieldDescriptor, node: Node, path: str) -> None:
        kind = field.message_type
        is_section = kind is not None and not field.is_repeated and kind.full_name != Duration.DESCRIPTOR.full_name
        if kind_of(node) == "null" and not (is_section and is_blank(node)):
            return
        if is_map(field):
            self._fill_map(getattr(message, field.name), node, path)
        elif field.is_repeated:
            self._fill_list(message, field, node, path)
        elif kind is not None:
            part = type(getattr(message, field.name))()
            self.fill(part, node, path)
            getattr(message, field.name).CopyFrom(part)
        else:
            setattr(message, field.name, read_value(field, node))

    def _fill_map(self, entries: dict[str, str], node: Node, path: str) -> None:
        if not isinstance(node, MappingNode):
            raise ValueError("expected a map of names to text, such as {name: value}")
        seen: dict[str, int] = {}
        for key, value in pairs_of(node):
            name = text_of(key)
            with self.at(f"{path}.{name[:100]}", key):
                _refuse_repeat(name, key, seen)
                refuse_split(node, key, value)
                if is_blank(value):
                    self._refuse_comment(key)
                entries[name] = "" if kind_of(value) == "null" else text_of(value)

    def _fill_list(self, message: Message, field: FieldDescriptor, node: Node, path: str) -> None:
        if isinstance(node, MappingNode):
            raise ValueError("expected a list, not a map; start each item with '- '")
        if isinstance(node, ScalarNode) and not node.style and _SEPARATOR.search(node.value):
            raise ValueError("expected a list; write it as [one, two], or put a single item in quotes")
        items = getattr(message, field.name)
        if not node.value and field.full_name in _NOT_EMPTY:
            raise ValueError(f"cannot be empty; {_NOT_EMPTY[field.full_name]}")
        if not node.value and field.full_name == "repasse.v1.CrmAccess.tools":
            items.append(pb.CRM_TOOL_NONE)
            return
        for index, item in enumerate(node.value if isinstance(node, SequenceNode) else [node]):
            with self.at(f"{path}[{index}]", item):
                if field.message_type is None:
                    items.append("" if field.type == field.TYPE_STRING else 0)
                else:
                    items.add()
                if is_blank(item):
                    raise ValueError("is an empty item; fill it in or remove it")
                if field.message_type is None:
                    items[index] = read_value(field, item)
                else:
                    self.fill(items[index], item, f"{path}[{index}]")


def _refuse_repeat(name: str, key: Node, seen: dict[str, int]) -> None:
    if name in seen:
        raise ValueError(f"is also set on line {seen[name]}; keep one")
    seen[name] = line_of(key)


def _unknown(name: str, descriptor: Descriptor) -> str:
    if NO_BREAK_SPACE in name:
        return f"is not a field: {RETYPE_SPACES}"
    names = [field.name for field in descriptor.fields]
    if nearest := difflib.get_close_matches(name.lower(), names, n=1):
        return f"is not a field; did you mean `{nearest[0]}`?"
    return f"is not a field; those here are {', '.join(names)}"
