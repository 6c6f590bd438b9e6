"""What a turn keeps while it waits for a provider, so that it pays again for no run that the outage did not touch."""

import hashlib
from collections.abc import Callable, Iterable

from repasse.internal.v1.executor_pb2 import Outcome, RunRequest
from repasse.internal.v1.router_pb2 import Checkpoint, FinishedRun
from repasse.v1.turn_pb2 import FAILURE_REASON_BUDGET, REMARK_KIND_MODEL_DOWN, TrailStep

from ..agents.context import Executor
from ..agents.trail import Trail

_MAX_BYTES = 4_000_000
_MAX_STEPS = 500


class CheckpointedExecutor:
    """An `Executor` that answers from the earlier tries of a turn where it can, and notes what happens in this one."""

    def __init__(self, executor: Executor, earlier: Checkpoint) -> None:
        self._executor, self._earlier = executor, earlier
        self._unused = list(earlier.runs)
        self._runs: list[tuple[RunRequest, list[TrailStep], Outcome | None]] = []

    async def __call__(self, request: RunRequest, record: Callable[[TrailStep], None]) -> Outcome:
        steps: list[TrailStep] = []
        outcome = None

        def note(step: TrailStep) -> None:
            steps.append(step)
            record(step)

        try:
            if run := self._take(request):
                for step in run.steps:
                    note(step)
                outcome = run.outcome
            else:
                outcome = await self._executor(request, note)
            return outcome
        finally:
            self._runs.append((request, steps, outcome))

    def unused_steps(self) -> Iterable[TrailStep]:
        """Those of the earlier runs that this try had no use for, as when the deal has moved meanwhile."""
        return (step for run in self._unused for step in run.steps)

    def checkpoint(self) -> Checkpoint:
        earlier, room = self._earlier, _MAX_BYTES
        checkpoint = Checkpoint(failed_calls=earlier.failed_calls, runs=self._unused)
        spent = list(earlier.steps)
        for request, steps, outcome in self._runs:
            run = FinishedRun(key=_key(request), steps=steps, outcome=outcome)
            if outcome is not None and _is_final(outcome) and (room := room - run.ByteSize()) > 0:
                checkpoint.runs.append(run)
            else:
                checkpoint.failed_calls += sum(step.model_call.passing for step in steps)
                spent += (s for s in steps if not s.model_call.passing and s.remark.kind != REMARK_KIND_MODEL_DOWN)
        checkpoint.steps.extend(spent[-_MAX_STEPS:])
        return checkpoint

    def _take(self, request: RunRequest) -> FinishedRun | None:
        key = _key(request) if self._unused else b""
        index = next((index for index, run in enumerate(self._unused) if run.key == key), None)
        return None if index is None else self._unused.pop(index)


def checkpoint_of(stored: bytes | None) -> Checkpoint:
    return Checkpoint.FromString(stored or b"")


def add_cost(checkpoint: Checkpoint, trail: Trail, *, with_runs: bool = False) -> None:
    trail.unlisted_calls = checkpoint.failed_calls
    for step in (*checkpoint.steps, *(step for run in checkpoint.runs if with_runs for step in run.steps)):
        trail.add(step)


def _is_final(outcome: Outcome) -> bool:
    return not (
        outcome.HasField("needs_real_run") or outcome.failure.passing or outcome.failure.reason == FAILURE_REASON_BUDGET
    )


def _key(request: RunRequest) -> bytes:
    # Stored checkpoints hold this hash, so what goes into it must not change.
    said = "\n\n".join(filter(None, (request.input, request.handed)))
    asked = RunRequest(agent_path=request.agent_path, rounds=request.rounds, stage=request.stage, input=said)
    return hashlib.sha256(asked.SerializeToString()).digest()
