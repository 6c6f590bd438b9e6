"""A replica's hold on a delivery, which is the router's offer of it."""

from dataclasses import dataclass

from repasse.internal.v1.deliveries_pb2 import ExtendLeaseRequest

from ...runtime.rpc.peers import Peers


@dataclass
class Lease:
    peers: Peers
    delivery_id: str
    attempt: int
    """The latest offer that this replica got. It is the fence, and the count of tries."""
    seconds: float

    async def renew(self) -> bool:
        """False if another replica has the delivery now, or it has left the outbox."""
        request = ExtendLeaseRequest(id=self.delivery_id, attempt=self.attempt, seconds=self.seconds)
        return (await self.peers.delivery_leases.ExtendLease(request)).held

    async def postpone(self, seconds: float) -> None:
        request = ExtendLeaseRequest(id=self.delivery_id, attempt=self.attempt, seconds=seconds, postpone=True)
        await self.peers.delivery_leases.ExtendLease(request)
