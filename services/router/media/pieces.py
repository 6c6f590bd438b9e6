"""The bytes of files that are kept in the database."""

from typing import IO

from sqlalchemy import bindparam, delete, select

from ...runtime.database import Queries, insert
from .tables import media_pieces

_BYTES = 1 << 20

c = media_pieces.c
_OWN = c.media_id == bindparam("media_id")
_ADD = insert(media_pieces)
_READ = select(c.content).where(_OWN, c.start >= bindparam("first"), c.start < bindparam("end")).order_by(c.start)
_DELETE = delete(media_pieces).where(_OWN)


async def put(queries: Queries, media_id: str, content: IO[bytes]) -> None:
    while piece := content.read(_BYTES):
        await queries.run(_ADD, media_id=media_id, start=content.tell() - len(piece), content=piece)


async def read(queries: Queries, media_id: str, start: int, end: int) -> bytes:
    """Empty if the file is not here."""
    first = start - start % _BYTES
    rows = await queries.rows(_READ, media_id=media_id, first=first, end=end)
    return b"".join(row[0] for row in rows)[start - first : end - first]


async def remove(queries: Queries, media_id: str) -> None:
    await queries.run(_DELETE, media_id=media_id)
