"""What the gRPC health checks say.

A service's own name, and `readiness`, are SERVING while the databases behind them take writes. So is the empty name
on the service's port. On the probes' port the empty name only says that the process is alive, since a restart would
not bring a database back.
"""

from collections.abc import Callable, Mapping, Sequence

from grpc_health.v1.health import aio
from grpc_health.v1.health_pb2 import HealthCheckResponse

READINESS = "readiness"
REFRESH_SECONDS = 0.25


class HealthChecks:
    def __init__(self, is_ready: Mapping[str, Callable[[], bool]], of_process: Sequence[Callable[[], bool]]) -> None:
        """`of_process` has each service's check, since one with no RPCs has no name in `is_ready`."""
        self.for_callers, self.for_probes = aio.HealthServicer(), aio.HealthServicer()
        self._is_ready, self._of_process = is_ready, of_process
        self._said: dict[str, bool] = {}

    async def refresh(self) -> None:
        ready = {name: is_ready() for name, is_ready in self._is_ready.items()}
        ready[READINESS] = all(is_ready() for is_ready in self._of_process)
        if ready != self._said:
            self._said = ready
            for servicer, overall in ((self.for_callers, ready[READINESS]), (self.for_probes, True)):
                for name, serves in {**ready, "": overall}.items():
                    await servicer.set(name, HealthCheckResponse.SERVING if serves else HealthCheckResponse.NOT_SERVING)

    async def say_stopping(self) -> None:
        await self.for_callers.enter_graceful_shutdown()
        await self.for_probes.enter_graceful_shutdown()
