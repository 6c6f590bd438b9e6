"""A health check, as a probe makes it."""

from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from repasse.runtime.errors import Unavailable
from repasse.runtime.rpc.connections import Connection
from repasse.runtime.settings import Settings


async def health_of(address, service="", **settings):
    """SERVING, NOT_SERVING or UNREACHABLE."""
    connection = Connection(address, "", Settings(**settings), timeout=10)
    try:
        response = await HealthStub(connection.channel).Check(HealthCheckRequest(service=service))
    except Unavailable:
        return "UNREACHABLE"
    finally:
        await connection.close()
    return HealthCheckResponse.ServingStatus.Name(response.status)
