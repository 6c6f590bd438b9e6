"""Bounds the size of an answer that an SDK would read whole."""

from collections.abc import AsyncIterator, Callable

import httpx2


def limit_body(response: httpx2.Response, max_bytes: int, error: Callable[[], Exception]) -> None:
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Limited(response.stream, max_bytes, error)


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, max_bytes: int, error: Callable[[], Exception]) -> None:
        self._stream, self._left, self._error = stream, max_bytes, error

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._left -= len(chunk)
            if self._left < 0:
                raise self._error()
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
