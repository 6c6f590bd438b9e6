"""Field paths, such as `funnels[3f9c0a1b77de].name`, in which a row stands by its id."""

import re
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import Message

from ...runtime.fields import is_map
from ...team.rows import RowIds, row_id


def join(*paths: str) -> str:
    return ".".join(path for path in paths if path)


def row_path(path: str, row: Any, index: int) -> str:
    """From its list's path. In a file that carries no ids, it stands by its position."""
    return f"{path}[{row_id(row) or index}]"


def by_ids(path: str, ids: RowIds) -> str:
    """For a path as the services write it, with positions."""
    return re.sub(r"(?<=\[)[0-9]+(?=\])", lambda index: ids.get(path[: index.end() + 1], index[0]), path)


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


def values_in(message: Message) -> Iterator[tuple[Any, Any]]:
    """Every value that is set, at any depth, with its field."""
    for field, value in message.ListFields():
        for item in value.items() if is_map(field) else value if field.is_repeated else [value]:
            yield field, item
            if isinstance(item, Message):
                yield from values_in(item)
