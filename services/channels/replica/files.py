"""Carries files between a service and the router, through a temporary file so that none is held in memory."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any, cast

from repasse.internal.v1.channels_pb2 import Enclosure
from repasse.v1.router_pb2 import GetMediaRequest, UploadMediaRequest

from ...runtime.errors import FailedPrecondition, InvalidArgument, NotFound, RepasseError
from ...runtime.rpc.peers import Peers
from ..adapters.adapter import MOST_FILE_BYTES
from ..adapters.web import FILE_SECONDS
from ..rules.parts import Part
from ..rules.refusals import Refused
from .lines import Line

_PIECE_BYTES = 256 * 1024


async def bring_in(peers: Peers, line: Line, enclosure: Enclosure, *, may_wait: bool) -> str:
    """Fetches the file and gives the router's id for it. Without `may_wait`, a store that is down loses the file."""
    line.check()
    about = enclosure.attachment
    with SpooledTemporaryFile(_PIECE_BYTES) as content:
        async with aclosing(cast(Any, line.adapter.fetch(enclosure.locator))) as chunks:
            async for chunk in chunks:
                content.write(chunk)
                if content.tell() > MOST_FILE_BYTES:
                    raise Refused(f"the file is larger than {MOST_FILE_BYTES >> 20} MB")
        if not content.tell():
            raise Refused("the file is empty")
        content.seek(0)

        def requests() -> Iterator[UploadMediaRequest]:
            mime_type = about.mime_type or "application/octet-stream"
            first = content.read(_PIECE_BYTES)
            yield UploadMediaRequest(
                workspace=line.workspace, mime_type=mime_type, file_name=about.file_name, content=first
            )
            while piece := content.read(_PIECE_BYTES):
                yield UploadMediaRequest(content=piece)

        try:
            return (await peers.router.UploadMediaStream(requests(), timeout=FILE_SECONDS)).media_id
        except RepasseError as error:
            lasts = isinstance(error, InvalidArgument | FailedPrecondition) or error.reason == "MEDIA_TOO_LARGE"
            if lasts or (error.from_a_service and not may_wait):
                raise Refused(error.message) from None
            raise


@asynccontextmanager
async def content_of(peers: Peers, workspace: str, part: Part) -> AsyncIterator[IO[bytes]]:
    """The part's file, which is empty if it has none."""
    with SpooledTemporaryFile(_PIECE_BYTES) as content:
        if part.file:
            request = GetMediaRequest(workspace=workspace, media_id=part.file.media_id)
            try:
                async for piece in peers.router.GetMediaStream(request, timeout=FILE_SECONDS):
                    content.write(piece.content)
            except (NotFound, FailedPrecondition) as error:
                raise Refused(error.message) from None
            content.seek(0)
        yield content
