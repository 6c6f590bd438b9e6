"""The client of the executor service: it runs an agent there, and tries again if the executor stops."""

from collections.abc import Callable

from repasse.internal.v1.executor_pb2 import Outcome, RunRequest
from repasse.v1.turn_pb2 import FAILURE_REASON_NO_STAND_IN, TrailStep

from ...runtime.errors import Unavailable
from ...runtime.retry import while_unavailable
from ...runtime.rpc.peers import Peers
from ...runtime.times import seconds_in
from ...team.spending import CapReached, is_spent
from ...team.stand_ins import NoStandIn
from ..agents.context import Executor
from ..usage.ledger import Ledger

# The executor enforces the run's timeout. Silence beyond it means that the executor itself is stuck.
_MARGIN_SECONDS = 10
MAX_DEATHS = 5


class RunKeepsDying(Exception):
    """The run itself is the likely cause, so trying it on would take down one executor after another."""


class Capped(CapReached):
    """It ends the whole turn, since no retry, fallback or other agent may call a model either."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__()
        self.outcome = outcome


def executor_over(peers: Peers, ledger: Ledger, retry_seconds: float) -> Executor:
    async def run(request: RunRequest, record: Callable[[TrailStep], None]) -> Outcome:
        deaths = 0

        async def once() -> Outcome:
            nonlocal deaths
            outcome, started = None, False
            request.spend_limits.CopyFrom(await ledger.spend_limits(request.workspace))
            if is_spent(request.spend_limits):
                raise Capped(Outcome())
            try:
                async for event in peers.executor.Run(request, timeout=seconds_in(request.timeout) + _MARGIN_SECONDS):
                    started = True
                    ledger.take(event.lines)
                    for step in event.steps:
                        record(step)
                    if event.HasField("outcome"):
                        outcome = event.outcome
            except Unavailable as error:
                request.confirm_start = True
                if (deaths := deaths + (started and not error.from_a_service)) >= MAX_DEATHS:
                    raise RunKeepsDying(f"{MAX_DEATHS} executors stopped while running {request.agent_path}") from None
                raise
            if outcome is None:
                raise Unavailable("the executor stopped in the middle of a run")
            if outcome.capped:
                raise Capped(outcome)
            if outcome.failure.reason == FAILURE_REASON_NO_STAND_IN:
                raise NoStandIn(outcome.failure.message)
            return outcome

        return await while_unavailable(once, retry_seconds)

    return run
