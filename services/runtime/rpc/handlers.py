"""The serving side of gRPC: what every RPC gets around its own code."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from prometheus_client import Counter, Histogram

from repasse.v1.roles_pb2 import least_role

from ..admission import AdmissionControl
from ..auth import CALLER, RECHECK_SECONDS, Authorizer
from ..errors import InvalidArgument, RepasseError
from ..fields import refuse_nul
from ..telemetry import SECONDS_BUCKETS, tracing
from .wire import parse_request

log = logging.getLogger(__name__)

_RPCS = Counter("repasse_rpcs", "RPCs served, health and reflection aside", ["service", "method", "code"])
_SECONDS = Histogram(
    "repasse_rpc_seconds",
    "Time to serve an RPC. For a stream, its whole life",
    ["service", "method"],
    buckets=SECONDS_BUCKETS,
)

Context = grpc.aio.ServicerContext[Any, Any]
Value = TypeVar("Value")
_FIRST_REQUEST_SECONDS, _HEAR_OUT_SECONDS = 30, 2


@dataclass(frozen=True)
class Api:
    """One gRPC service. One of `rpcs` has a method for each RPC: it takes the request, and returns or yields responses.

    One that takes a stream gets its first request, by which the caller is admitted, and then the rest.
    The contract's `least_role` option says who may call a public RPC, and `CALLER` who did.
    """

    descriptor: ServiceDescriptor
    rpcs: Sequence[object]
    authorizer: Authorizer

    def handlers(self) -> "dict[str, grpc.RpcMethodHandler[Any, Any]]":
        admission = AdmissionControl()
        return {method.name: _Rpc(self, method, admission).handler() for method in self.descriptor.methods}


class _Rpc:
    def __init__(self, api: Api, method: MethodDescriptor, admission: AdmissionControl) -> None:
        self._authorizer, self._admission = api.authorizer, admission
        self._method = method
        self._parse = partial(parse_request, GetMessageClass(method.input_type))
        (owner,) = (rpcs for rpcs in api.rpcs if hasattr(rpcs, method.name))
        self._run: Callable[..., Any] = getattr(owner, method.name)
        self._labels = api.descriptor.name, method.name
        self._span_name = f"{api.descriptor.full_name}/{method.name}"
        self._seconds = _SECONDS.labels(*self._labels)
        self._successes = _RPCS.labels(*self._labels, "OK")
        self._is_internal = ".internal." in method.full_name
        self._least_role = method.GetOptions().Extensions[least_role]

    def handler(self) -> "grpc.RpcMethodHandler[Any, Any]":
        build: Callable[..., grpc.RpcMethodHandler[Any, Any]] = grpc.unary_unary_rpc_method_handler
        if self._method.server_streaming:
            build = grpc.unary_stream_rpc_method_handler
        elif self._method.client_streaming:
            build = grpc.stream_unary_rpc_method_handler
        return build(self._serve, response_serializer=GetMessageClass(self._method.output_type).SerializeToString)

    async def _serve(self, payload: bytes | AsyncIterator[bytes], context: Context) -> object:
        start = time.perf_counter()
        headers: dict[str, Any] = dict(context.invocation_metadata() or ())
        try:
            with tracing.span(self._span_name, headers.get(tracing.HEADER, "")):
                response = await self._answer(payload, headers.get("authorization", ""), context)
        except asyncio.CancelledError:
            _RPCS.labels(*self._labels, "CANCELLED").inc()
            raise
        except RepasseError as refusal:
            error = refusal
        except Exception:
            log.exception("%s failed", self._method.full_name)
            error = RepasseError("Repasse met a fault of its own; the service's log has the details")
        else:
            self._successes.inc()
            return response
        finally:
            self._seconds.observe(time.perf_counter() - start)
        _RPCS.labels(*self._labels, error.code.name).inc()
        if not isinstance(payload, bytes):
            await _hear_out(payload)
        status = error.to_status()
        return await context.abort(status.code, status.details, status.trailing_metadata)

    async def _answer(self, payload: bytes | AsyncIterator[bytes], authorization: str, context: Context) -> object:
        request = self._parse(payload if isinstance(payload, bytes) else await _first_of(payload))
        if self._is_internal:
            self._authorizer.admit_service(authorization)
            if self._method.server_streaming:
                await _write_all(self._run(request), context)
                return None
            return await self._run(request)
        workspace = getattr(request, "workspace", "")
        admit = partial(self._authorizer.admit, authorization, self._least_role, workspace)
        CALLER.set(await admit())
        refuse_nul(request)
        if not isinstance(payload, bytes):
            return await _while_admitted(admit, self._run(request, (self._parse(more) async for more in payload)))
        if self._method.server_streaming:
            await _while_admitted(admit, _write_all(self._run(request), context))
            return None
        return await self._admission.admit(workspace, lambda: self._run(request))


async def _first_of(payloads: AsyncIterator[bytes]) -> bytes:
    try:
        async with asyncio.timeout(_FIRST_REQUEST_SECONDS):
            return await anext(payloads)
    except (StopAsyncIteration, TimeoutError):
        raise InvalidArgument(f"the stream ended, or waited {_FIRST_REQUEST_SECONDS} s, with no request") from None


async def _hear_out(payloads: AsyncIterator[bytes]) -> None:
    """A gRPC client that is refused in the middle of a write reports a broken call, and loses the refusal."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_HEAR_OUT_SECONDS):
            async for _ in payloads:
                pass


async def _write_all(responses: AsyncGenerator[Message, None], context: Context) -> None:
    async with aclosing(responses):
        async for response in responses:
            await context.write(response)


async def _while_admitted(admit: Callable[[], Awaitable[object]], work: Awaitable[Value]) -> Value:
    """Ends a stream, busy or idle, once its key no longer passes."""
    task = asyncio.ensure_future(work)
    try:
        while not (await asyncio.wait([task], timeout=RECHECK_SECONDS))[0]:
            await admit()
        return task.result()
    finally:
        task.cancel()
        # A write to a caller who has gone fails, which is no news.
        await asyncio.gather(task, return_exceptions=True)
