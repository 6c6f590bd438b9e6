"""The rules' `Executor`, over gRPC."""

from collections.abc import Callable

from repasse.internal.v1.executor_pb2 import Outcome, RunRequest
from repasse.v1.turn_pb2 import TrailStep

from ...runtime.errors import Unavailable
from ...runtime.retry import while_unavailable
from ...runtime.rpc.peers import Peers
from ...runtime.times import seconds_in
from ..rules.context import Executor

# The executor enforces the run's timeout. Silence beyond it means that the executor itself is stuck.
_MARGIN_SECONDS = 10


def executor_over(peers: Peers, retry_seconds: float) -> Executor:
    async def run(request: RunRequest, record: Callable[[TrailStep], None]) -> Outcome:
        async def once() -> Outcome:
            outcome = None
            async for event in peers.executor.Run(request, timeout=seconds_in(request.timeout) + _MARGIN_SECONDS):
                for step in event.steps:
                    record(step)
                if event.HasField("outcome"):
                    outcome = event.outcome
            if outcome is None:
                raise Unavailable("the executor stopped in the middle of a run")
            return outcome

        return await while_unavailable(once, retry_seconds)

    return run
