"""`GetRoutingReport`: decisions by reason, and where each orchestrator's learning stands."""

from repasse.v1 import routing_pb2 as pb

from ...runtime.rpc.peers import Peers


async def report(peers: Peers, request: pb.GetRoutingReportRequest) -> pb.GetRoutingReportResponse:
    await peers.versions.current(request.workspace)
    return pb.GetRoutingReportResponse()
