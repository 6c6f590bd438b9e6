"""The streams and calls by which backends take deliveries, and what they say became of them."""

import time
from collections.abc import AsyncGenerator, Iterable

from repasse.internal.v1.router_service_pb2 import ExtendLeaseRequest, ExtendLeaseResponse
from repasse.v1.router_pb2 import (
    AckDeliveriesRequest,
    AckDeliveriesResponse,
    PullDeliveriesRequest,
    PullDeliveriesResponse,
    ReportDeliveriesRequest,
    ReportDeliveriesResponse,
    StreamDeliveriesRequest,
    StreamDeliveriesResponse,
)

from ...runtime.admission import stop_counting
from ...runtime.database import Database
from ...runtime.errors import InvalidArgument, Unavailable
from ...runtime.fields import check_text
from ...runtime.rpc.peers import Peers
from ...runtime.tasks import Tasks, Wakeup, Wakeups
from ...runtime.times import SECOND, seconds_in
from ...team import limits
from ...team.names import BY_ID
from .. import metrics
from ..events.feed import Feed
from ..replies.channel_formats import channel_name
from ..teams import check_workspace, connection_id, fill_from_version
from ..validation import check_count
from . import reports
from . import states as delivery_states
from . import storage as deliveries
from .expiry import max_age
from .last_check import LastCheck

MAX_UNACKNOWLEDGED = 1_000
_DEFAULT_UNACKNOWLEDGED = 100
_DEFAULT_DEADLINE_SECONDS = 30
_LONGEST_DEADLINE_SECONDS = 600
_LONGEST_PULL_SECONDS = 20
_POLL_SECONDS = 0.25
_PLACES_FOR_EACH_PROACTIVE = 8
_LONGEST_COMMIT = 60 * SECOND
"""A reply may become visible so long after its time, so each look for new ones reaches back by it."""


class Outbox:
    """However many streams are open, a replica looks for their deliveries with one query."""

    def __init__(
        self, database: Database, peers: Peers, feed: Feed, expiry_seconds: float | None, tasks: Tasks
    ) -> None:
        self._database, self._versions, self._expiry_seconds = database, peers.versions, expiry_seconds
        self._peers, self._check = peers, LastCheck(database, peers, feed)
        self._streams = Wakeups()
        self._proactive_due: set[str] = set()
        self._hurried_at: dict[str, int] = {}
        tasks.every(_POLL_SECONDS, self._poll)

    async def StreamDeliveries(
        self, request: StreamDeliveriesRequest
    ) -> AsyncGenerator[StreamDeliveriesResponse, None]:
        limit, options = _limit("max_unacknowledged", request.max_unacknowledged), await self._options(request)
        workspace, connection = options.workspace, options.connection
        # The channels service has each one judged just before its send, and holds those that wait for the pace.
        is_channels = request.connection.startswith(BY_ID)
        most_proactive = max(1, limit // _PLACES_FOR_EACH_PROACTIVE) if is_channels else limit
        held, proactive = set[str](), set[str]()
        with self._streams.listening(key := f"{workspace}/{connection}", woken := Wakeup()):
            while not self._streams.closed:
                woken.clear()
                if len(held) >= limit or (key in self._proactive_due and len(proactive) >= most_proactive):
                    held = await deliveries.still_held(self._database, list(held))
                    proactive &= held
                offered = await deliveries.offer(self._database, options, limit - len(held), last=False)
                room = min(limit - len(held) - len(offered), most_proactive - len(proactive))
                if room > 0 and key in self._proactive_due:
                    offered |= await deliveries.offer(self._database, options, room, last=True)
                await fill_from_version(self._versions, workspace, list(offered.values()))
                for one in offered if is_channels else await self._check.passing(list(offered)):
                    held.add(one.id)
                    if one.goes_last:
                        proactive.add(one.id)
                    yield StreamDeliveriesResponse(delivery=offered[one])
                if not offered:
                    await woken.wait()
        raise Unavailable("this replica is stopping; open the stream again")

    async def PullDeliveries(self, request: PullDeliveriesRequest) -> PullDeliveriesResponse:
        if not 0 <= (wait := seconds_in(request.wait)) <= _LONGEST_PULL_SECONDS:
            raise InvalidArgument.at("wait", f"must be from 0s to {_LONGEST_PULL_SECONDS}s")
        limit, options = _limit("max_deliveries", request.max_deliveries), await self._options(request)
        await check_workspace(self._peers, options.workspace)
        end = time.monotonic() + wait
        with self._streams.listening(f"{options.workspace}/{options.connection}", woken := Wakeup()):
            while True:
                woken.clear()
                offered = await deliveries.offer(self._database, options, limit, last=False)
                if room := limit - len(offered):
                    offered |= await deliveries.offer(self._database, options, room, last=True)
                await fill_from_version(self._versions, options.workspace, list(offered.values()))
                if passing := await self._check.passing(list(offered)):
                    return PullDeliveriesResponse(deliveries=[offered[one] for one in passing])
                if not offered:
                    if (left := end - time.monotonic()) <= 0 or self._streams.closed:
                        return PullDeliveriesResponse()
                    stop_counting()
                    await woken.sleep(left)

    async def AckDeliveries(self, request: AckDeliveriesRequest) -> AckDeliveriesResponse:
        check_count("ids", request.ids, MAX_UNACKNOWLEDGED)
        recorded = await reports.acknowledge(self._database, request.workspace, list(request.ids))
        self.wake(request.workspace, recorded.connections)
        return AckDeliveriesResponse()

    async def ReportDeliveries(self, request: ReportDeliveriesRequest) -> ReportDeliveriesResponse:
        check_count("reports", request.reports, MAX_UNACKNOWLEDGED)
        for index, report in enumerate(request.reports):
            check_text(f"reports[{index}].id", report.id, limits.REQUEST_ID)
            if report.state not in delivery_states.REPORTED:
                raise InvalidArgument.at(f"reports[{index}].state", "must be SENT, DELIVERED, READ or FAILED")
        recorded = await reports.record(self._database, request.workspace, list(request.reports))
        metrics.FAILED_DELIVERIES.labels("reported").inc(recorded.failed)
        self.wake(request.workspace, recorded.connections)
        return ReportDeliveriesResponse()

    async def ExtendLease(self, request: ExtendLeaseRequest) -> ExtendLeaseResponse:
        span, postpone = int(request.seconds * SECOND), request.postpone
        if not (held := await deliveries.extend(self._database, request.id, request.attempt, span, postpone=postpone)):
            return ExtendLeaseResponse(held=False)
        judged = request.sending or (postpone and held.withdrawn)
        passes = not judged or bool(await self._check.passing([held]))
        if postpone or not passes:
            self.wake(held.workspace, [held.connection])
        return ExtendLeaseResponse(held=passes)

    def wake(self, workspace: str, connections: Iterable[str]) -> None:
        """Has this replica's streams look at once, and not after the next poll."""
        for connection in connections:
            self._streams.wake(f"{workspace}/{connection}")

    def close(self) -> None:
        self._streams.close()

    async def _poll(self) -> None:
        rows = await deliveries.poll(self._database, self._streams) if self._streams else ()
        self._proactive_due = {stream for stream, now, _, proactive in rows if proactive and proactive <= now}
        for stream, now, reply, proactive in rows:
            if reply and proactive:
                await deliveries.hurry(self._database, stream, self._hurried_at.get(stream, 0) - _LONGEST_COMMIT)
                self._hurried_at[stream] = now
            if (reply and reply <= now) or stream in self._proactive_due:
                self._streams.wake(stream)

    async def _options(self, request: StreamDeliveriesRequest | PullDeliveriesRequest) -> deliveries.StreamOptions:
        check_text("channel", request.channel, limits.NAME)
        seconds = seconds_in(request.ack_deadline) or _DEFAULT_DEADLINE_SECONDS
        if not 1 <= seconds <= _LONGEST_DEADLINE_SECONDS:
            raise InvalidArgument.at("ack_deadline", "must be from 1s to 10m")
        workspace, channel = request.workspace, channel_name(request.channel) if request.channel.strip() else ""
        connection = request.connection and await connection_id(self._versions, workspace, request.connection)
        age = max_age(self._expiry_seconds, connection)
        return deliveries.StreamOptions(workspace, channel, connection, int(seconds * SECOND), age)


def _limit(field: str, asked: int) -> int:
    if not 0 <= asked <= MAX_UNACKNOWLEDGED:
        raise InvalidArgument.at(field, f"must be from 1 to {MAX_UNACKNOWLEDGED:,}")
    return asked or _DEFAULT_UNACKNOWLEDGED
