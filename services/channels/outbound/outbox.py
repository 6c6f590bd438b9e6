"""Takes each connection's deliveries from the router, and tells it what became of them."""

import asyncio
import logging
from collections import defaultdict
from functools import partial

from repasse.v1 import router_pb2 as pb

from ...runtime.database import Database
from ...runtime.errors import RepasseError, Unavailable
from ...runtime.retry import backoff, while_unavailable
from ...runtime.rpc.peers import Peers
from ...runtime.times import duration
from .. import metrics
from ..adapters.errors import NotNow, OptedOut, Refused, Unanswered
from ..adapters.loose_json import joined
from ..connections import contacts
from ..connections.health import ConnectionHealth
from ..connections.presence import Tasks, renewing
from ..connections.registry import ConnectionRegistry, LiveConnection
from . import leases
from .leases import Lease
from .sender import DeliverySender, LeaseLost, Replaced, Unwanted

log = logging.getLogger(__name__)

_IN_FLIGHT_EACH = 50
_STREAM_SECONDS = 3_600
# About half an hour's worth, at waits of 1, 4, 16, 64 and then 120 seconds.
_MAX_TRIES = 20
_LONGEST_WAIT_SECONDS = 120


class Outbox:
    """The router offers a conversation's deliveries one at a time, and each again until it is reported."""

    def __init__(
        self,
        database: Database,
        peers: Peers,
        registry: ConnectionRegistry,
        sender: DeliverySender,
        health: ConnectionHealth,
        lease_seconds: float,
    ) -> None:
        self._database, self._peers, self._registry, self._sender, self._health = (
            database,
            peers,
            registry,
            sender,
            health,
        )
        self._lease_seconds = lease_seconds
        self._listening, self._settling, self._closed = Tasks(), Tasks(), False
        self._streams: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._in_flight: dict[tuple[str, str], set[str]] = defaultdict(set)

    async def follow_connections(self) -> None:
        await self._registry.refresh()
        names = set() if self._closed else self._registry.names()
        for removed in self._streams.keys() - names:
            self._streams.pop(removed).cancel()
        for added in names - self._streams.keys():
            self._streams[added] = self._listening.start(self._listen(*added))

    async def drain(self, seconds: float) -> None:
        """A send that is cut off might have gone out, and would go out again."""
        self._closed = True
        await self._listening.stop()
        await self._settling.stop(seconds)

    async def _listen(self, workspace: str, name: str) -> None:
        request = pb.StreamDeliveriesRequest(workspace=workspace, connection=name, max_unacknowledged=_IN_FLIGHT_EACH)
        request.ack_deadline.CopyFrom(duration(min(max(1, self._lease_seconds / 3), 60)))
        in_flight, waits = self._in_flight[workspace, name], backoff(0.1, 2)
        while True:
            try:
                async for event in self._peers.router.StreamDeliveries(request, timeout=_STREAM_SECONDS):
                    delivery = event.delivery
                    if delivery.id not in in_flight and len(in_flight) < 2 * _IN_FLIGHT_EACH:
                        in_flight.add(delivery.id)
                        self._settling.start(self._take(workspace, delivery))
            except RepasseError as error:
                level = logging.DEBUG if isinstance(error, Unavailable) else logging.WARNING
                log.log(level, "%s/%s: the stream of deliveries ended: %s", workspace, name, error.message)
            await asyncio.sleep(next(waits))

    async def _take(self, workspace: str, delivery: pb.Delivery) -> None:
        try:
            connection = await self._registry.find(workspace, delivery.connection)
            if connection and (lease := await leases.take(self._database, delivery.id, self._lease_seconds)):
                await self._settle(connection, delivery, lease)
        except LeaseLost:
            log.warning("another replica has taken over the delivery %s", delivery.id)
        finally:
            self._in_flight[workspace, delivery.connection].remove(delivery.id)

    async def _settle(self, connection: LiveConnection, delivery: pb.Delivery, lease: Lease) -> None:
        try:
            report = _failed(lease.failure) if lease.failure else await self._try(connection, delivery, lease)
        except NotNow as error:
            metrics.SENDS.labels(connection.service, "postponed").inc()
            self._health.fault(connection, "a message waits to be sent again", error)
            await leases.rest(self._database, lease, min(4 ** (lease.tries - 1), _LONGEST_WAIT_SECONDS))
            return
        if report.state == pb.DELIVERY_STATE_FAILED:
            rest = partial(leases.rest, self._database, lease, lease.seconds, report.detail)
            await while_unavailable(rest, lease.seconds)
        report.id = delivery.id
        await self._peers.router.ReportDeliveries(
            pb.ReportDeliveriesRequest(workspace=connection.workspace, reports=[report])
        )

    async def _try(self, connection: LiveConnection, delivery: pb.Delivery, lease: Lease) -> pb.DeliveryReport:
        try:
            async with renewing(partial(leases.renew, self._database, lease), lease.seconds):
                if parts := await self._sender.send(connection, delivery, lease):
                    metrics.SENDS.labels(connection.service, "sent").inc()
                    self._health.note(connection, "sent")
        except Replaced as replaced:
            metrics.SENDS.labels(connection.service, "sent").inc()
            self._health.note(connection, "sent")
            return _failed(str(replaced))
        except Unwanted as unwanted:
            return _failed(str(unwanted))
        except Refused as error:
            if isinstance(error, NotNow) and lease.tries < _MAX_TRIES:
                raise
            if isinstance(error, OptedOut):
                await contacts.opt_out(self._peers, connection.workspace, delivery.address)
            metrics.SENDS.labels(connection.service, "failed").inc()
            self._health.fault(connection, "a message was not sent", error)
            doubt = "; it may have arrived, so it was not sent again" if isinstance(error, Unanswered) else ""
            return _failed(connection.redacted(error) + doubt)
        except (LeaseLost, Unavailable):
            raise
        except Exception:
            if lease.tries < _MAX_TRIES:
                raise
            log.exception("the delivery %s is given up", delivery.id)
            metrics.SENDS.labels(connection.service, "failed").inc()
            return _failed("Repasse met a fault of its own; the channels service's log has the details")
        templates = (joined(part.template.name, *part.template.parameters) for part in parts if part.template)
        return pb.DeliveryReport(state=pb.DELIVERY_STATE_SENT, detail=next(templates, ""))


def _failed(why: str) -> pb.DeliveryReport:
    return pb.DeliveryReport(state=pb.DELIVERY_STATE_FAILED, detail=why)
