"""`/media/WORKSPACE`: files as plain bytes, which pass through a piece at a time."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing
from typing import Any
from urllib.parse import quote

from aiohttp import web

from repasse.v1.router_pb2 import GetMediaRequest, UploadMediaRequest
from repasse.v1.router_pb2_grpc import RouterServiceStub

from ..runtime.errors import DeadlineExceeded, InvalidArgument, RepasseError
from ..runtime.rpc.connections import Connection
from .codecs import JSON, to_json
from .errors import UnsupportedType
from .requests import check_key, key_of, refuse_compression, seconds_of

# What curl and others call a body whose type they were not told.
_NO_TYPE = "application/x-www-form-urlencoded"
# A contact chose the bytes, so no browser may run them as a page of this origin.
_INERT = {"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox"}


class Files:
    def __init__(self, connections: Mapping[str, Connection]) -> None:
        self._config, self._router = connections["config"], connections["router"]

    async def upload(self, request: web.Request) -> web.Response:
        router = self._router_for(request)
        refuse_compression(request)
        if request.content_type.startswith("multipart/"):
            raise UnsupportedType("send the file's own bytes as the body, and not a form: `curl --data-binary @FILE`")
        if unknown := request.query.keys() - {"file_name"}:
            raise InvalidArgument(f"the query takes only file_name, and not {min(unknown)!r}")
        mime_type = "" if request.content_type == _NO_TYPE else request.content_type
        first = _request(
            UploadMediaRequest, mime_type=mime_type, file_name=request.query.get("file_name", ""), **request.match_info
        )

        async def pieces() -> AsyncIterator[UploadMediaRequest]:
            yield first
            async for piece in request.content.iter_any():
                yield UploadMediaRequest(content=piece)

        await check_key(self._config, key_of(request))
        try:
            # The call's own deadline is not noticed while the next piece is awaited.
            async with asyncio.timeout(seconds := seconds_of(request)):
                stored = await router.UploadMediaStream(pieces(), timeout=seconds)
        except TimeoutError:
            raise DeadlineExceeded(f"the file did not arrive within {seconds:g} s") from None
        return web.Response(body=to_json(stored), content_type=JSON)

    async def download(self, request: web.Request) -> web.StreamResponse:
        router, wanted = self._router_for(request), _request(GetMediaRequest, **request.match_info)
        async with aclosing(router.GetMediaStream(wanted, timeout=seconds_of(request))) as pieces:
            first = await anext(pieces)
            saved_as = f"attachment; filename*=UTF-8''{quote(first.file_name or wanted.media_id, safe='')}"
            response = web.StreamResponse(headers={"Content-Disposition": saved_as, **_INERT})
            response.content_type, response.content_length = first.mime_type, first.size
            await response.prepare(request)
            try:
                await response.write(first.content)
                async for piece in pieces:
                    await response.write(piece.content)
            except (RepasseError, ConnectionError):
                # The status has gone, so a body that is shorter than its length is all that can say so.
                response.force_close()
        return response

    def _router_for(self, request: web.Request) -> Any:
        return RouterServiceStub(self._router.with_key(key_of(request)).channel)


def _request(kind: type[Any], **fields: str) -> Any:
    try:
        return kind(**fields)
    except ValueError:
        raise InvalidArgument("the URL or the Content-Type is not UTF-8") from None
