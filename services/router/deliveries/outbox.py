"""The streams on which backends take deliveries, and what they say became of them."""

from collections.abc import AsyncGenerator

from repasse.internal.v1.deliveries_pb2 import ExtendLeaseRequest, ExtendLeaseResponse
from repasse.v1.router_pb2 import (
    AckDeliveriesRequest,
    AckDeliveriesResponse,
    ReportDeliveriesRequest,
    ReportDeliveriesResponse,
    StreamDeliveriesRequest,
    StreamDeliveriesResponse,
)

from ...runtime.database import Database
from ...runtime.errors import InvalidArgument, Unavailable
from ...runtime.fields import check_text
from ...runtime.tasks import Wakeup, Wakeups
from ...runtime.times import SECOND, seconds_in
from ...runtime.versions import Versions
from ...team import limits
from .. import metrics
from ..replies.channel_formats import channel_name
from ..teams import clear_false_windows, connection_named
from ..validation import check_count
from . import reports
from . import states as delivery_states
from . import storage as deliveries
from .expiry import max_age

MAX_UNACKNOWLEDGED = 1_000
_DEFAULT_UNACKNOWLEDGED = 100
_DEFAULT_DEADLINE_SECONDS = 30
_LONGEST_DEADLINE_SECONDS = 600
_POLL_SECONDS = 0.25


class Outbox:
    def __init__(self, database: Database, versions: Versions, expiry_seconds: float | None) -> None:
        self._database, self._versions, self._expiry_seconds = database, versions, expiry_seconds
        self._streams = Wakeups()

    async def StreamDeliveries(
        self, request: StreamDeliveriesRequest
    ) -> AsyncGenerator[StreamDeliveriesResponse, None]:
        channel, deadline, limit = _stream_options(request)
        if connection := request.connection:
            await connection_named(self._versions, request.workspace, connection)
        age = max_age(self._expiry_seconds, connection)
        options = deliveries.StreamOptions(request.workspace, channel, connection, deadline, age)
        held: set[str] = set()
        with self._streams.listening(request.workspace, woken := Wakeup()):
            while not self._streams.closed:
                woken.clear()
                if len(held) >= limit:
                    held = await deliveries.still_held(self._database, list(held))
                offered = await deliveries.offer(self._database, options, limit - len(held))
                await clear_false_windows(self._versions, request.workspace, offered)
                for delivery in offered:
                    held.add(delivery.id)
                    yield StreamDeliveriesResponse(delivery=delivery)
                if not offered:
                    await woken.sleep(_POLL_SECONDS)
        raise Unavailable("this replica is stopping; open the stream again")

    async def AckDeliveries(self, request: AckDeliveriesRequest) -> AckDeliveriesResponse:
        check_count("ids", request.ids, MAX_UNACKNOWLEDGED)
        await reports.acknowledge(self._database, request.workspace, list(request.ids))
        self.wake(request.workspace)
        return AckDeliveriesResponse()

    async def ReportDeliveries(self, request: ReportDeliveriesRequest) -> ReportDeliveriesResponse:
        check_count("reports", request.reports, MAX_UNACKNOWLEDGED)
        for index, report in enumerate(request.reports):
            check_text(f"reports[{index}].id", report.id, limits.REQUEST_ID)
            if report.state not in delivery_states.REPORTED:
                raise InvalidArgument.at(f"reports[{index}].state", "must be SENT, DELIVERED, READ or FAILED")
        failed = await reports.record(self._database, request.workspace, list(request.reports))
        metrics.FAILED_DELIVERIES.labels("reported").inc(failed)
        self.wake(request.workspace)
        return ReportDeliveriesResponse()

    async def ExtendLease(self, request: ExtendLeaseRequest) -> ExtendLeaseResponse:
        span, postpone = int(request.seconds * SECOND), request.postpone
        workspace = await deliveries.extend(self._database, request.id, request.attempt, span, postpone=postpone)
        if workspace and postpone:
            self.wake(workspace)
        return ExtendLeaseResponse(held=workspace is not None)

    def wake(self, workspace: str) -> None:
        """Has this replica's streams look at once, and not at their next poll."""
        self._streams.wake(workspace)

    def close(self) -> None:
        self._streams.close()


def _stream_options(request: StreamDeliveriesRequest) -> tuple[str, int, int]:
    check_text("channel", request.channel, limits.NAME)
    seconds = seconds_in(request.ack_deadline) or _DEFAULT_DEADLINE_SECONDS
    if not 1 <= seconds <= _LONGEST_DEADLINE_SECONDS:
        raise InvalidArgument.at("ack_deadline", "must be from 1s to 10m")
    if not 0 <= request.max_unacknowledged <= MAX_UNACKNOWLEDGED:
        raise InvalidArgument.at("max_unacknowledged", f"must be from 1 to {MAX_UNACKNOWLEDGED:,}")
    channel = channel_name(request.channel) if request.channel.strip() else ""
    return channel, int(seconds * SECOND), request.max_unacknowledged or _DEFAULT_UNACKNOWLEDGED
