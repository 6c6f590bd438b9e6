"""Checks on a request's fields."""

from collections.abc import Iterator

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from .errors import InvalidArgument


def check_text(field: str, text: str, limit: int, *, required: bool = False) -> None:
    if len(text) > limit:
        raise InvalidArgument.at(field, f"has {len(text):,} characters; the limit is {limit:,}")
    if required and not text.strip():
        raise InvalidArgument.at(field, "is required")


def is_map(field: FieldDescriptor) -> bool:
    return field.message_type is not None and bool(field.message_type.GetOptions().map_entry)


def refuse_nul(request: Message) -> None:
    """PostgreSQL cannot store U+0000 in text, so no request may hold it, on either database."""
    for field in _fields_with_nul(request):
        raise InvalidArgument.at(field, "holds the character U+0000 (NUL); remove it")


def _fields_with_nul(message: Message) -> Iterator[str]:
    for field, value in message.ListFields():
        if field.type == field.TYPE_STRING:
            if "\0" in ("".join(value) if field.is_repeated else value):
                yield field.name
        elif field.message_type is None:
            continue
        elif is_map(field):
            if any("\0" in f"{key}{item}" for key, item in value.items()):
                yield field.name
        elif field.is_repeated:
            for index, item in enumerate(value):
                yield from (f"{field.name}[{index}].{path}" for path in _fields_with_nul(item))
        else:
            yield from (f"{field.name}.{path}" for path in _fields_with_nul(value))
