"""A message's limits. Its values are counted before it is decoded: two bytes can become hundreds, on the event loop."""

from typing import cast

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError, Message

from ..errors import InvalidArgument

MESSAGE_BYTES = 64 * 1024 * 1024
MAX_VALUES = 100_000
_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def parse_request(kind: type[Message], payload: bytes) -> Message:
    try:
        refuse_too_many_values(payload, cast(Descriptor, kind.DESCRIPTOR))
        return kind.FromString(payload)
    except DecodeError as error:
        raise InvalidArgument(f"the request is malformed, nested too deeply or not UTF-8: {error}") from None


def too_many_values() -> InvalidArgument:
    return InvalidArgument(f"the request holds more than {MAX_VALUES:,} values, which is the limit")


def refuse_too_many_values(payload: bytes, kind: Descriptor) -> None:
    """Reads no further than the limit. Raises DecodeError for what it cannot read."""
    if len(payload) <= MAX_VALUES:
        return
    at, values, within = 0, 0, [(kind, len(payload))]
    while within:
        kind, end = within[-1]
        if at >= end:
            within.pop()
            continue
        tag, at = _varint(payload, at)
        values += 1
        if tag & 7 == _VARINT:
            _, at = _varint(payload, at)
        elif tag & 7 == _SIZED:
            size, at = _varint(payload, at)
            field = kind.fields_by_number.get(tag >> 3 & 0x1FFFFFFF)
            if field and field.message_type:
                within.append((field.message_type, at + size))
            else:
                at += size
                values += size if field and field.is_packed else 0
        else:
            at += _FIXED_BYTES.get(tag & 7, 0)
        if values > MAX_VALUES:
            raise too_many_values()


def _varint(payload: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    number = 0
    for count, byte in enumerate(payload[at : at + 10]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, at + count + 1
    raise DecodeError("a number in it does not end")
