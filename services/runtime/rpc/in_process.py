"""Calls between the services of one process: gRPC's messages, handlers and statuses, with no socket.

A call is as it would be on the wire. Its messages are copied and bounded, its handler has a task and a context of its
own, and a deadline or a caller that leaves cancels that task without waiting for it.
"""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Callable, Generator, Mapping
from typing import Any, NoReturn, Self

import grpc
from google.protobuf.message import Message
from grpc.aio import AioRpcError, Metadata

from ..tasks import Tasks
from .wire import MESSAGE_BYTES

Handlers = Mapping[str, "grpc.RpcMethodHandler[Any, Any]"]
"""By each method's path."""
_Headers = tuple[tuple[str, str], ...]


class InProcessChannel:
    """What `Connection` uses of a channel, and the server at its other end."""

    def __init__(self) -> None:
        self._handlers: Handlers = {}
        self._started, self._stopped = asyncio.Event(), False
        self._calls = Tasks()

    def start(self, handlers: Handlers) -> None:
        """Earlier calls have waited for this, as they would at a port that is open and does not answer yet."""
        self._handlers = handlers
        self._started.set()

    async def close(self) -> None:
        self._stopped = True
        await self._calls.stop()

    def unary_unary(
        self, method: str, response_deserializer: Callable[[bytes], Message], **_: object
    ) -> Callable[..., "_Call"]:
        def invoke(request: Message | None = None, *, timeout: float, metadata: _Headers) -> _Call:
            context = _Context(metadata)
            payload = context.requests if request is None else request.SerializeToString()
            serving = contextvars.Context().run(self._calls.start, self._serve(method, payload, context))
            return _Call(serving, context, response_deserializer, timeout)

        return invoke

    unary_stream = stream_unary = unary_unary

    async def _serve(self, method: str, payload: "bytes | _Pipe", context: "_Context") -> None:
        await self._started.wait()
        if self._stopped:
            return
        if (handler := self._handlers.get(method)) is None:
            context.end(grpc.StatusCode.UNIMPLEMENTED, f"this process does not serve {method}")
        elif not isinstance(payload, bytes) or context.fits(payload):
            serve: Any = handler.unary_unary or handler.unary_stream or handler.stream_unary
            if (response := await serve(payload, context)) is not None:
                await context.write(response)
            context.end(grpc.StatusCode.OK)


class _Pipe:
    """One direction of a call. It holds one message, so a writer goes at its reader's pace."""

    def __init__(self) -> None:
        self._message: bytes | None = None
        self._changed, self._closed = asyncio.Event(), False

    async def write(self, message: bytes) -> bool:
        """False once it is closed."""
        while self._message is not None and not self._closed:
            await self._change()
        if not self._closed:
            self._message = message
            self._changed.set()
        return not self._closed

    def close(self) -> None:
        self._closed = True
        self._changed.set()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        while self._message is None:
            if self._closed:
                raise StopAsyncIteration
            await self._change()
        message, self._message = self._message, None
        self._changed.set()
        return message

    async def _change(self) -> None:
        self._changed.clear()
        await self._changed.wait()


class _Context:
    """A call as its handler has it."""

    def __init__(self, metadata: _Headers) -> None:
        self._metadata = metadata
        self.requests, self.responses = _Pipe(), _Pipe()
        self.status: tuple[grpc.StatusCode, str, _Headers] | None = None

    def invocation_metadata(self) -> _Headers:
        return self._metadata

    async def write(self, response: Message) -> None:
        if not (self.fits(payload := response.SerializeToString()) and await self.responses.write(payload)):
            raise asyncio.CancelledError

    async def abort(self, code: grpc.StatusCode, details: str, trailers: _Headers) -> NoReturn:
        self.end(code, details, trailers)
        raise asyncio.CancelledError

    def fits(self, payload: bytes) -> bool:
        if len(payload) > MESSAGE_BYTES:
            self.end(grpc.StatusCode.RESOURCE_EXHAUSTED, f"a message has more than {MESSAGE_BYTES} bytes")
        return len(payload) <= MESSAGE_BYTES

    def end(self, code: grpc.StatusCode, details: str = "", trailers: _Headers = ()) -> None:
        """The first status stands."""
        self.status = self.status or (code, details, trailers)
        self.responses.close()


class _Call:
    """A call as its caller has it."""

    def __init__(
        self, serving: asyncio.Task[None], context: _Context, parse: Callable[[bytes], Message], timeout: float
    ) -> None:
        self._serving, self._context, self._parse = serving, context, parse
        self._deadline = serving.get_loop().call_later(timeout, self.cancel, grpc.StatusCode.DEADLINE_EXCEEDED)
        serving.add_done_callback(self._ended)

    def cancel(self, code: grpc.StatusCode = grpc.StatusCode.CANCELLED) -> None:
        """The requests stay open until the handler has ended, or it would take an upload that was cut for whole."""
        if self._context.status is None:
            self._context.end(code, code.value[1].title())
            self._serving.cancel()

    async def write(self, request: Message) -> None:
        context, payload = self._context, request.SerializeToString()
        if context.status or not (context.fits(payload) and await context.requests.write(payload)):
            self._serving.cancel()
            raise asyncio.InvalidStateError

    async def done_writing(self) -> None:
        if self._context.status is None:
            self._context.requests.close()

    async def __aiter__(self) -> AsyncIterator[Message]:
        async for payload in self._context.responses:
            yield self._parse(payload)
        self._check_status()

    def __await__(self) -> Generator[Any, None, Message]:
        return self._response().__await__()

    async def _response(self) -> Message:
        try:
            if (payload := await anext(self._context.responses, None)) is None:
                self._check_status()
            return self._parse(payload or b"")
        finally:
            self.cancel()

    def _check_status(self) -> None:
        assert self._context.status
        code, details, trailers = self._context.status
        if code != grpc.StatusCode.OK:
            raise AioRpcError(code, Metadata(), Metadata(*trailers), details)

    def _ended(self, _: object) -> None:
        self._deadline.cancel()
        self._context.end(grpc.StatusCode.UNAVAILABLE, "the process is stopping")
        self._context.requests.close()
