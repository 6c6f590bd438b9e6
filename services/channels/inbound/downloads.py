"""Takes a message's file from its service to the router, through a temporary file so that none is held in memory."""

from collections.abc import Iterator
from contextlib import aclosing
from tempfile import SpooledTemporaryFile
from typing import Any, cast

from repasse.internal.v1.channels_pb2 import InboundFile
from repasse.v1.router_pb2 import UploadMediaRequest

from ...runtime.errors import FailedPrecondition, InvalidArgument, RepasseError
from ...runtime.rpc.peers import Peers
from ..adapters.adapter import MAX_FILE_BYTES, PIECE_BYTES
from ..adapters.errors import CallError
from ..adapters.http_client import FILE_SECONDS
from ..connections.registry import LiveConnection


async def download(peers: Peers, connection: LiveConnection, file: InboundFile, *, may_wait: bool) -> str:
    """Fetches the file and gives the router's id for it. Without `may_wait`, a store that is down loses the file."""
    connection.check()
    about = file.attachment
    with SpooledTemporaryFile(PIECE_BYTES) as content:
        async with aclosing(cast(Any, connection.adapter.fetch(file.locator))) as chunks:
            async for chunk in chunks:
                content.write(chunk)
                if content.tell() > MAX_FILE_BYTES:
                    raise CallError(f"the file is larger than {MAX_FILE_BYTES >> 20} MB")
        if not content.tell():
            raise CallError("the file is empty")
        content.seek(0)

        def requests() -> Iterator[UploadMediaRequest]:
            mime_type = about.mime_type or "application/octet-stream"
            first = content.read(PIECE_BYTES)
            yield UploadMediaRequest(
                workspace=connection.workspace, mime_type=mime_type, file_name=about.file_name, content=first
            )
            while piece := content.read(PIECE_BYTES):
                yield UploadMediaRequest(content=piece)

        try:
            return (await peers.router.UploadMediaStream(requests(), timeout=FILE_SECONDS)).media_id
        except RepasseError as error:
            lasts = isinstance(error, InvalidArgument | FailedPrecondition) or error.reason == "MEDIA_TOO_LARGE"
            if lasts or (error.from_a_service and not may_wait):
                raise CallError(error.message) from None
            raise
