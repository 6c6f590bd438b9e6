"""Files that travel inside JSON as base64, read and written without holding them whole."""

import binascii
import json
import re
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator, Mapping
from typing import IO

from .errors import CallError

# Inside a JSON string these quotes would be escaped, so no contact's text can pass for the field.
_OPENING = re.compile(rb'"base64" ?: ?"')
_OPENING_BYTES = 12
PIECE_BYTES = 3 * 64 * 1024


async def sorted_out(chunks: AsyncIterator[bytes]) -> AsyncIterator[tuple[bool, bytes]]:
    """The JSON in pieces, each marked with whether it is part of the value of a field named `base64`."""
    inside, rest = False, b""
    async for chunk in chunks:
        rest += chunk
        while True:
            if inside and (end := rest.find(b'"')) >= 0:
                cut = end
            elif not inside and (opening := _OPENING.search(rest)):
                cut = opening.end()
            else:
                break
            yield inside, rest[:cut]
            inside, rest = not inside, rest[cut:]
        cut = len(rest) if inside else max(0, len(rest) - _OPENING_BYTES)
        yield inside, rest[:cut]
        rest = rest[cut:]
    yield inside, rest


async def decoded(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    rest = b""
    async for inside, piece in sorted_out(chunks):
        if inside:
            # Some encoders escape each slash.
            rest += piece.replace(b"\\", b"")
            cut = len(rest) - len(rest) % 4
            try:
                yield b64decode(rest[:cut], validate=True)
            except binascii.Error:
                raise CallError("the file is not valid base64") from None
            rest = rest[cut:]


async def encoded(fields: Mapping[str, str], name: str, content: IO[bytes]) -> AsyncIterator[bytes]:
    """A JSON object with the fields, and with the file under `name`."""
    yield json.dumps({**fields, name: ""}).removesuffix('"}').encode()
    while piece := content.read(PIECE_BYTES):
        yield b64encode(piece)
    yield b'"}'
