"""Messages as JSON and as protobuf, within the limits of a gRPC request."""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple, cast

from google.protobuf import json_format
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message

from ..runtime.errors import InvalidArgument
from ..runtime.rpc.wire import MAX_VALUES, MESSAGE_BYTES, parse_request, too_many_values

_MAX_JSON_BYTES = 16 << 20
"""Nothing else in the process runs while a text is decoded, on any thread."""
_MAX_DEPTH = 100
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])|(,)', re.DOTALL)
_OPENING, _CLOSING, _COMMA = 1, 2, 3
# A value is at most a name, a text or a pair of brackets, and a comma.
_MAX_TOKENS = 4 * MAX_VALUES
_BASE64 = re.compile(r"[A-Za-z0-9+/_\r\n-]*+={0,2}\s*")


class Codec(NamedTuple):
    read: Callable[[type[Message], bytes], Message]
    write: Callable[[Message], bytes]
    max_bytes: int


def _from_json(kind: type[Message], body: bytes) -> Message:
    _refuse_too_much(body)
    try:
        fields = json.loads(body.decode("utf-8-sig"), object_pairs_hook=_Object)
    except UnicodeDecodeError:
        raise InvalidArgument("the body is not UTF-8") from None
    except ValueError as error:
        raise InvalidArgument(f"the body is not JSON: {error}") from None
    _check_object(fields, cast(Descriptor, kind.DESCRIPTOR), "")
    try:
        return json_format.ParseDict(fields, kind(), max_recursion_depth=_MAX_DEPTH)
    except (json_format.ParseError, ValueError, TypeError, OverflowError) as error:
        raise InvalidArgument(
            f"the body is not a {kind.DESCRIPTOR.name}: {error!s:.400}".encode(errors="replace").decode()
        ) from None


class _Object(dict[str, Any]):
    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        if len(self) < len(pairs):
            raise ValueError("an object has a key twice")


def _check_object(fields: object, kind: Descriptor, path: str) -> None:
    """For what protobuf's parser would misread in silence, or blame on something else."""
    if not isinstance(fields, dict):
        raise InvalidArgument.at(path or "body", "must be a JSON object")
    seen = set()
    for name, value in fields.items():
        at = f"{path}.{ascii(name[:100])[1:-1]}".lstrip(".")
        field = name.isascii() and (kind.fields_by_name.get(name) or kind.fields_by_camelcase_name.get(name))
        if not field or field.number in seen:
            raise InvalidArgument.at(at, "is given twice" if field else f"is no field of {kind.name}")
        seen.add(field.number)
        for one in value if field.is_repeated and isinstance(value, list) else [value]:
            if one is not None:
                _check_value(one, field, at)


def _check_value(value: object, field: FieldDescriptor, path: str) -> None:
    if (kind := field.message_type) is not None:
        if kind.full_name.startswith("repasse.") and not kind.GetOptions().map_entry:
            _check_object(value, kind, path)
    elif field.type == field.TYPE_STRING and not isinstance(value, str):
        raise InvalidArgument.at(path, "must be text, in quotes")
    elif field.type == field.TYPE_BYTES and not (isinstance(value, str) and _BASE64.fullmatch(value)):
        raise InvalidArgument.at(path, "must be base64, with no `data:` before it")


def _refuse_too_much(body: bytes) -> None:
    """Before it is decoded, and reading no further than a limit: three bytes can become hundreds."""
    if len(body) <= MAX_VALUES and body.count(b"[") + body.count(b"{") <= _MAX_DEPTH:
        return
    depth = values = 0
    for count, token in enumerate(_TOKEN.finditer(body)):
        depth += (token.lastindex == _OPENING) - (token.lastindex == _CLOSING)
        values += token.lastindex in (_OPENING, _COMMA)
        if depth > _MAX_DEPTH:
            raise InvalidArgument(f"the body is nested more than {_MAX_DEPTH} levels deep, which is the limit")
        if values > MAX_VALUES or count > _MAX_TOKENS:
            raise too_many_values()


def to_json(message: Message) -> bytes:
    """Empty lists and zeros are written too, so that a caller with no schema finds every field."""
    fields = json_format.MessageToDict(message, always_print_fields_with_no_presence=True)
    return json.dumps(fields, ensure_ascii=False).encode()


JSON = "application/json"
CODECS = {
    JSON: Codec(_from_json, to_json, _MAX_JSON_BYTES),
    "application/proto": Codec(parse_request, lambda message: message.SerializeToString(), MESSAGE_BYTES),
}
