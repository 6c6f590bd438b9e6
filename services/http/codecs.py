"""Messages as JSON and as protobuf, within the limits of a gRPC request."""

import json
import re
from collections.abc import Callable
from typing import NamedTuple

from google.protobuf import json_format
from google.protobuf.message import Message

from ..runtime.errors import InvalidArgument
from ..runtime.rpc.wire import MAX_VALUES, parse_request, too_many_values

_MAX_DEPTH = 100
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])|(,)', re.DOTALL)
_OPENING, _CLOSING, _COMMA = 1, 2, 3
# A value is at most a name, a text or a pair of brackets, and a comma.
_MAX_TOKENS = 4 * MAX_VALUES
_KNOWN_FIELDS = re.compile(r"\s*Available Fields.*", re.DOTALL)


class Codec(NamedTuple):
    read: Callable[[type[Message], bytes], Message]
    write: Callable[[Message], bytes]


def _from_json(kind: type[Message], body: bytes) -> Message:
    _refuse_too_much(body)
    try:
        if not (text := body.decode("utf-8-sig")).lstrip().startswith("{"):
            raise InvalidArgument('the body is not a JSON object, such as {"workspace": "NAME"}')
        return json_format.Parse(text, kind(), max_recursion_depth=_MAX_DEPTH)
    except UnicodeDecodeError:
        raise InvalidArgument("the body is not UTF-8") from None
    except json_format.ParseError as error:
        # The library quotes the faulty text, which may be half of a surrogate pair.
        why = _KNOWN_FIELDS.sub("", str(error)).encode(errors="replace").decode()
        raise InvalidArgument(f"the body is not a {kind.DESCRIPTOR.name} in JSON: {why}") from None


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
    JSON: Codec(_from_json, to_json),
    "application/proto": Codec(parse_request, lambda message: message.SerializeToString()),
}
