"""Which calls are repeated, when, and for how long."""

import asyncio
import copy
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing
from typing import Any, Self, cast

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from ..runtime.errors import RepasseError, ResourceExhausted, Unavailable
from ..runtime.ids import new_id
from ..runtime.retry import backoff
from ..runtime.rpc.connections import Connection
from ..runtime.settings import Settings

# The server knows a repeat of these by its `request_id`.
_KEYED = frozenset(
    {"SendMessage", "StreamMessage", "EnqueueMessage", "RecordMessage", "AddNote", "MoveDeal", "ScheduleFollowUp"}
    | {"UndoDealMove", "CreateCampaign"}
)
_READS = (
    "Get",
    "List",
    "Count",
    "Export",
    "Validate",
    "Review",
    "Route",
    "DraftInstruction",
    "Search",
    "Explain",
    "Replay",
)
_IDEMPOTENT = frozenset(
    {
        "AckDeliveries",
        "AddAddress",
        "AddTag",
        "AssignConversation",
        "CancelFollowUp",
        "CreateContact",
        "DecideApproval",
        "DeleteNote",
        "DeleteSecret",
        "EraseContact",
        "FlagMessage",
        "ImportContacts",
        "MarkConversation",
        "MergeContacts",
        "MoveStageDeals",
        "PauseConversation",
        "PublishSandbox",
        "PullDeliveries",
        "RemoveAddress",
        "RemoveTag",
        "ReportDeliveries",
        "ResolveFlag",
        "ResumeConversation",
        "ResumeWebhook",
        "RevokeApiKey",
        "SetSecret",
        "SetWorkspaceLimits",
        "StopCampaign",
        "UpdateNote",
        "UploadMedia",
        "WakeConversations",
    }
)
_SLOW = frozenset(
    {
        "SendMessage",
        "StreamMessage",
        "Route",
        "DraftInstruction",
        "SkipTime",
        "ReplayTurn",
        "ExplainTurn",
        "SearchKnowledge",
        "CreateCampaign",
        "GetCampaign",
        "DeleteWorkspace",
        "ExportContact",
        "ExportContacts",
        "MoveStageDeals",
        "StreamDeliveries",
        "StreamEvents",
        "GetMediaStream",
    }
)
_SLOW_SECONDS = 600.0
_QUICK_SECONDS = 30.0
_PROBE_SECONDS = 2.0


def is_safe_to_repeat(rpc: str) -> bool:
    return rpc in _KEYED or rpc in _IDEMPOTENT or rpc.startswith(_READS)


def pauses() -> Iterator[float]:
    return backoff(0.1, 2)


class _Tries:
    """One call's deadline, which covers all its tries."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds
        self._pauses = pauses()

    @property
    def seconds_left(self) -> float:
        return self._end - time.monotonic()

    async def wait_or_raise(self, error: RepasseError, *, safe: bool) -> None:
        # A refusal that says when to come back has stored nothing, so any call may follow it.
        invited = isinstance(error, ResourceExhausted) and error.retry_after is not None
        pause = (error.retry_after or 0) + next(self._pauses)
        if not (invited or (safe and isinstance(error, Unavailable))) or pause >= self.seconds_left:
            raise error
        await asyncio.sleep(pause)


class RetryingConnection:
    """Stands in for a channel when a generated stub is built, as `Connection` does."""

    def __init__(self, address: str, key: str, settings: Settings, *, retry: bool, connect_timeout: float) -> None:
        self._address = address
        self._connection = Connection(address, key, settings, timeout=_QUICK_SECONDS)
        self._retry = retry
        self._connect_timeout = connect_timeout
        self._reached = False

    @property
    def channel(self) -> grpc.aio.Channel:
        return cast(grpc.aio.Channel, self)

    def with_key(self, key: str) -> Self:
        twin = copy.copy(self)
        twin._connection = self._connection.with_key(key)
        twin._reached = self._connection.is_connected
        return twin

    def unary_unary(self, method: str, **codecs: Any) -> Callable[..., Awaitable[Any]]:
        rpc, invoke = method.rpartition("/")[2], self._connection.unary_unary(method, **codecs)

        async def call(request: Any, *, timeout: float | None = None) -> object:
            request, tries = await self._prepare(rpc, request, timeout)
            while True:
                try:
                    return await invoke(request, timeout=tries.seconds_left)
                except RepasseError as error:
                    if not self._retry:
                        raise
                    await tries.wait_or_raise(error, safe=is_safe_to_repeat(rpc))

        return call

    def unary_stream(self, method: str, **codecs: Any) -> Callable[..., AsyncIterator[Any]]:
        rpc = method.rpartition("/")[2]
        invoke: Any = self._connection.unary_stream(method, **codecs)

        async def call(request: Any, *, timeout: float | None = None) -> AsyncIterator[object]:
            request, tries = await self._prepare(rpc, request, timeout)
            safe = is_safe_to_repeat(rpc)
            while True:
                try:
                    async with aclosing(invoke(request, timeout=tries.seconds_left)) as responses:
                        async for response in responses:
                            # Starting over would send the first records twice. A turn's steps only show progress.
                            safe = rpc in _KEYED
                            yield response
                    return
                except RepasseError as error:
                    if not self._retry:
                        raise
                    await tries.wait_or_raise(error, safe=safe)

        return call

    def stream_unary(self, method: str, **codecs: Any) -> Callable[..., Awaitable[Any]]:
        invoke = self._connection.stream_unary(method, **codecs)

        async def call(requests: Any, *, timeout: float | None = None) -> object:
            """Tried once, since the requests cannot be read again."""
            await self.reach(timeout)
            return await invoke(requests, timeout=_SLOW_SECONDS if timeout is None else timeout)

        return call

    async def reach(self, seconds: float | None = None) -> None:
        """Waits briefly for an address that has never answered: it is more likely wrong than restarting."""
        tries = _Tries(min(seconds or self._connect_timeout, self._connect_timeout))
        while not self._reached:
            try:
                await self._probe(min(tries.seconds_left, _PROBE_SECONDS))
            except Unavailable as error:
                cause = error.message.rpartition("last error: ")[2]
                advice = f"nothing answers at {self._address}; is `repasse serve` running there? ({cause})"
                await tries.wait_or_raise(Unavailable(advice, reason="UNREACHABLE"), safe=True)

    async def close(self) -> None:
        await self._connection.close()

    async def _probe(self, seconds: float) -> None:
        try:
            await HealthStub(self._connection.channel).Check(HealthCheckRequest(), timeout=seconds)
        except RepasseError as error:
            # Any other refusal is an answer, as from a gateway that routes only the public services.
            if isinstance(error, Unavailable):
                raise
        self._reached = True

    async def _prepare(self, rpc: str, request: Any, timeout: float | None) -> tuple[Any, _Tries]:
        """A caller's own `timeout` covers the wait for the address. The default one starts after it."""
        seconds = timeout if timeout is not None else _SLOW_SECONDS if rpc in _SLOW else _QUICK_SECONDS
        tries = _Tries(seconds)
        if rpc in _KEYED and not request.request_id:
            original, request = request, type(request)(request_id=new_id("req"))
            request.MergeFrom(original)
        if not self._reached:
            await self.reach(timeout)
            if timeout is None:
                tries = _Tries(seconds)
        return request, tries
