"""Field paths, such as `agents[0].sub_agents[1].model`, as findings write them."""

import re
from collections.abc import Container, Iterator
from typing import Any

from google.protobuf.message import Message


def join(*paths: str) -> str:
    return ".".join(path for path in paths if path)


def is_within(path: str, ancestor: str) -> bool:
    return not ancestor or path == ancestor or path.startswith((f"{ancestor}.", f"{ancestor}["))


def holder_of(message: Message, path: str) -> tuple[Any, str]:
    """The message that holds the path's last field, and that field's name. The path has no index."""
    *steps, name = path.split(".")
    for step in steps:
        message = getattr(message, step)
    return message, name


def dotted(path: str) -> str:
    """The path as it stands in a URL or an element's id."""
    return path.replace("[", ".").replace("]", "")


def undotted(text: str) -> str:
    return re.sub(r"\.([0-9]+)", r"[\1]", text)


def is_map(field: Any) -> bool:
    return field.message_type is not None and bool(field.message_type.GetOptions().map_entry)


def values_in(message: Message, skip: Container[str] = ()) -> Iterator[tuple[Any, Any]]:
    """Every value that is set, at any depth, with its field. `skip` names fields of the message itself."""
    for field, value in message.ListFields():
        if field.name not in skip:
            for item in value.items() if is_map(field) else value if field.is_repeated else [value]:
                yield field, item
                if isinstance(item, Message):
                    yield from values_in(item)
