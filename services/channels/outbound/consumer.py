"""Takes each connection's deliveries from the router, and tells it what became of them."""

import asyncio
import logging
from functools import partial

from repasse.v1 import router_pb2 as pb

from ...runtime.database import Database
from ...runtime.errors import RepasseError, Unavailable
from ...runtime.jobs import Postponed
from ...runtime.retry import backoff, while_unavailable
from ...runtime.rpc.peers import Peers
from ...runtime.tasks import Tasks
from ...runtime.times import duration
from ...team.names import BY_ID
from .. import metrics
from ..adapters.errors import CallError, OptedOut, OutcomeUnknown, Retryable
from ..connections import contacts
from ..connections.health import ConnectionHealth
from ..connections.registry import ConnectionRegistry, LiveConnection
from . import rate_limits, sends
from .leases import Lease
from .sender import DeliverySender, LeaseLost, Replaced

log = logging.getLogger(__name__)

_FOLLOW_SECONDS = 0.5
_IN_FLIGHT_EACH = 128
_STREAM_SECONDS = 3_600
# About half an hour's worth, at waits of 1, 4, 16, 64 and then 120 seconds.
_MAX_TRIES = 20
_LONGEST_WAIT_SECONDS = 120


class DeliveryConsumer:
    """The router offers a conversation's deliveries one at a time, and each again until it is reported."""

    def __init__(
        self,
        database: Database,
        peers: Peers,
        registry: ConnectionRegistry,
        sender: DeliverySender,
        health: ConnectionHealth,
        lease_seconds: float,
        tasks: Tasks,
    ) -> None:
        self._database, self._peers, self._registry, self._sender, self._health = (
            database,
            peers,
            registry,
            sender,
            health,
        )
        self._lease_seconds = min(lease_seconds, 600)
        self._listening, self._settling, self._closed = Tasks(), Tasks(), False
        self._streams: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._leases: dict[str, Lease] = {}
        tasks.every(_FOLLOW_SECONDS, self.follow_connections)
        tasks.every(lease_seconds, self._tidy)

    async def follow_connections(self) -> None:
        await self._registry.refresh()
        ids = set() if self._closed else self._registry.ids()
        for removed in self._streams.keys() - ids:
            self._streams.pop(removed).cancel()
        for added in ids - self._streams.keys():
            self._streams[added] = self._listening.start(self._listen(*added))

    async def drain(self, seconds: float) -> None:
        """A send that is cut off might have gone out, and would go out again."""
        self._closed = True
        await self._listening.stop()
        await self._settling.stop(seconds)

    async def _tidy(self) -> None:
        await sends.forget_old(self._database)
        await rate_limits.forget_old(self._database)

    async def _listen(self, workspace: str, id_: str) -> None:
        request = pb.StreamDeliveriesRequest(
            workspace=workspace, connection=BY_ID + id_, max_unacknowledged=_IN_FLIGHT_EACH
        )
        request.ack_deadline.CopyFrom(duration(self._lease_seconds))
        waits = backoff(0.1, 2)
        while True:
            try:
                async for event in self._peers.router.StreamDeliveries(request, timeout=_STREAM_SECONDS):
                    delivery = event.delivery
                    if lease := self._leases.get(delivery.id):
                        # The lease ran out while the router was away, and this replica is still at it.
                        lease.attempt = delivery.attempt
                    else:
                        lease = Lease(self._peers, delivery.id, delivery.attempt, self._lease_seconds)
                        self._leases[delivery.id] = lease
                        self._settling.start(self._take(workspace, id_, delivery, lease))
            except RepasseError as error:
                level = logging.DEBUG if isinstance(error, Unavailable) else logging.WARNING
                log.log(level, "%s/%s: the stream of deliveries ended: %s", workspace, id_, error.message)
            await asyncio.sleep(next(waits))

    async def _take(self, workspace: str, id_: str, delivery: pb.Delivery, lease: Lease) -> None:
        try:
            if connection := await self._registry.find(workspace, id_):
                await self._settle(connection, delivery, lease)
        except Postponed as postponed:
            await lease.postpone(postponed.seconds)
        except LeaseLost:
            log.debug("the delivery %s is no longer this replica's", delivery.id)
        finally:
            del self._leases[delivery.id]

    async def _settle(self, connection: LiveConnection, delivery: pb.Delivery, lease: Lease) -> None:
        failure = await sends.failure_of(self._database, delivery.id) if lease.attempt > 1 else ""
        report = _failed(failure) if failure else await self._try(connection, delivery, lease)
        if report.state == pb.DELIVERY_STATE_FAILED:
            note = partial(sends.fail, self._database, connection.workspace, delivery.id, report.detail)
            await while_unavailable(note, lease.seconds)
        report.id = delivery.id
        await self._peers.router.ReportDeliveries(
            pb.ReportDeliveriesRequest(workspace=connection.workspace, reports=[report])
        )

    async def _try(self, connection: LiveConnection, delivery: pb.Delivery, lease: Lease) -> pb.DeliveryReport:
        try:
            async with Tasks() as tasks:
                tasks.every(lease.seconds / 3, lease.renew)
                if parts := await self._sender.send(connection, delivery, lease):
                    metrics.SENDS.labels(connection.service, "sent").inc()
                    self._health.note(connection, "sent")
        except Replaced as replaced:
            metrics.SENDS.labels(connection.service, "sent").inc()
            self._health.note(connection, "sent")
            return _failed(str(replaced))
        except CallError as error:
            if isinstance(error, Retryable) and (wait := await self._wait_to_retry(connection, delivery)):
                metrics.SENDS.labels(connection.service, "postponed").inc()
                self._health.fault(connection, "a message waits to be sent again", error)
                raise Postponed(wait) from None
            if isinstance(error, OptedOut):
                await contacts.opt_out(self._peers, connection.workspace, delivery.address)
            metrics.SENDS.labels(connection.service, "failed").inc()
            self._health.fault(connection, "a message was not sent", error)
            doubt = "; it may have arrived, so it was not sent again" if isinstance(error, OutcomeUnknown) else ""
            return _failed(connection.redacted(error) + doubt)
        except (LeaseLost, Postponed, Unavailable):
            raise
        except Exception:
            log.exception("the delivery %s met a fault", delivery.id)
            if wait := await self._wait_to_retry(connection, delivery):
                raise Postponed(wait) from None
            metrics.SENDS.labels(connection.service, "failed").inc()
            return _failed("Repasse met a fault of its own; the channels service's log has the details")
        templates = (
            part.text.removeprefix("[template] ") for part in parts if part.template and delivery.HasField("notice")
        )
        return pb.DeliveryReport(state=pb.DELIVERY_STATE_SENT, detail=next(templates, ""))

    async def _wait_to_retry(self, connection: LiveConnection, delivery: pb.Delivery) -> float:
        """0 once its tries are spent. An offer that only waited, as for a pace, was no try."""
        tries = await sends.count_try(self._database, connection.workspace, delivery.id)
        return min(4.0 ** (tries - 1), _LONGEST_WAIT_SECONDS) if tries < _MAX_TRIES else 0


def _failed(why: str) -> pb.DeliveryReport:
    return pb.DeliveryReport(state=pb.DELIVERY_STATE_FAILED, detail=why)
