"""Gives up the deliveries that are too old to send, or whose connection is gone."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from repasse.v1.router_pb2 import DELIVERY_STATE_FAILED, DeliveryReport

from ...runtime.database import Database, Row
from ...runtime.paging import LARGEST_NUMBER
from ...runtime.settings import Settings
from ...runtime.tasks import Tasks
from ...runtime.times import SECOND
from ...runtime.versions import Versions
from .. import metrics
from ..teams import has_connection
from . import reports
from . import storage as deliveries

_CONNECTION_SECONDS = 24 * 3_600
_BATCH = 200


def max_age(seconds: float | None, connection: str) -> int:
    """In microseconds. Unless the operator sets one, a backend's deliveries have no limit."""
    if seconds is None:
        return _CONNECTION_SECONDS * SECOND if connection else LARGEST_NUMBER
    return int(seconds * SECOND)


class Expiry:
    def __init__(self, database: Database, versions: Versions, settings: Settings, tasks: Tasks) -> None:
        self._database, self._versions, self._seconds = database, versions, settings.delivery_expiry_seconds
        tasks.every(settings.lease_seconds / 3, self._sweep)

    async def _sweep(self) -> None:
        metrics.OUTBOX_AGE.set(await deliveries.oldest_age(self._database) / SECOND)
        if self._seconds:
            await self._expire(partial(deliveries.expired, self._database), max_age(self._seconds, ""))
        async for workspace, name in deliveries.connections(self._database):
            find = partial(deliveries.of_connection, self._database, workspace, name)
            if not await has_connection(self._versions, workspace, name):
                await self._fail(partial(find, None), "connection_removed", f"the connection {name!r} was removed")
            else:
                await self._expire(find, max_age(self._seconds, name))

    async def _expire(self, find: Callable[[int, int], Awaitable[Sequence[Row]]], age: int) -> None:
        await self._fail(partial(find, age), "expired", f"expired: not sent within {age / SECOND:,.0f} seconds")

    async def _fail(self, find: Callable[[int], Awaitable[Sequence[Row]]], cause: str, detail: str) -> None:
        while rows := await find(_BATCH):
            by_workspace: dict[str, list[DeliveryReport]] = defaultdict(list)
            for workspace, id_ in rows:
                by_workspace[workspace].append(DeliveryReport(id=id_, state=DELIVERY_STATE_FAILED, detail=detail))
            for workspace, failures in by_workspace.items():
                failed, _ = await reports.record(self._database, workspace, failures, only_waiting=True)
                metrics.FAILED_DELIVERIES.labels(cause).inc(failed)
