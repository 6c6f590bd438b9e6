"""A replica's hold on a delivery, which is the router's offer of it."""

from dataclasses import dataclass

from repasse.internal.v1.router_service_pb2 import ExtendLeaseRequest

from ...runtime.rpc.peers import Peers


@dataclass
class Lease:
    peers: Peers
    delivery_id: str
    attempt: int
    """The latest offer that this replica got. It is the fence."""
    seconds: float

    async def renew(self, *, sending: bool = False) -> bool:
        """False if another replica has the delivery now, it has left the outbox, or it is not for `sending` now."""
        request = ExtendLeaseRequest(id=self.delivery_id, attempt=self.attempt, seconds=self.seconds, sending=sending)
        return (await self.peers.router_internal.ExtendLease(request)).held

    async def postpone(self, seconds: float) -> None:
        request = ExtendLeaseRequest(id=self.delivery_id, attempt=self.attempt, seconds=seconds, postpone=True)
        await self.peers.router_internal.ExtendLease(request)
