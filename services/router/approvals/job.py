"""Makes a call that was approved, and ends an approval whose time has run out."""

from contextlib import suppress

from repasse.internal.v1.executor_pb2 import CallToolRequest, ToolAnswer
from repasse.internal.v1.scenario_pb2 import StandIns
from repasse.v1 import turn_pb2 as pb

from ...runtime.database import Database
from ...runtime.errors import NotFound, Unavailable
from ...runtime.jobs import Job, JobKind, Postponed, Runner
from ...runtime.rpc.peers import Peers
from ...team import stand_ins
from ..queue.assignment import changing
from ..turns.scheduler import Scheduler
from . import rules, steps

# A tool's longest timeout, after as long again to reach an MCP server.
_CALL_SECONDS = 1_260
_MAX_ATTEMPTS = 10


class ApprovalJobs:
    """A conversation that is gone was erased, and its calls with it."""

    def __init__(
        self, database: Database, peers: Peers, scheduler: Scheduler, runner: Runner, retry_seconds: float
    ) -> None:
        self._retry_seconds = retry_seconds
        self._database, self._peers, self._scheduler = database, peers, scheduler
        runner.register(steps.CALL_JOB, JobKind(self._call, seconds=None, first_wait=1, longest_wait=30))
        runner.register(steps.EXPIRY_JOB, JobKind(self._expire, seconds=None, longest_wait=30))

    async def _call(self, job: Job) -> None:
        """A crash after the call repeats it, under the same idempotency key."""
        try:
            async with changing(self._database, job.workspace, rules.conversation_of(job.subject)) as (_, family):
                call, state = steps.find(family[0], job.subject), family[0].state
                if state.stand_ins is not None:
                    call.run.stand_ins.CopyFrom(left := StandIns.FromString(state.stand_ins))
                    stand_ins.take(left, call.approval.tool, call.approval.arguments)
                    state.stand_ins = left.SerializeToString()
        except NotFound:
            return
        if call.approval.state == pb.APPROVAL_STATE_APPROVED:
            answer = await self._answer_to(job, CallToolRequest(call=call))
            outcome = pb.APPROVAL_STATE_FAILED if answer.failed else pb.APPROVAL_STATE_DONE
            await self._end(job, pb.APPROVAL_STATE_APPROVED, outcome, answer.text)

    async def _answer_to(self, job: Job, request: CallToolRequest) -> ToolAnswer:
        if job.attempts > _MAX_ATTEMPTS:
            return ToolAnswer(text="It was cut off each time, so it may or may not have been done.", failed=True)
        try:
            return (await self._peers.executor.CallTool(request, timeout=_CALL_SECONDS)).answer
        except NotFound as error:
            return ToolAnswer(text=f"It could not be made: {error.message}", failed=True)
        except Unavailable:
            if job.age < self._retry_seconds:
                raise Postponed(2) from None
            # From here it spends attempts, so a job that grew old while no router ran still has some.
            raise

    async def _expire(self, job: Job) -> None:
        await self._end(job, pb.APPROVAL_STATE_PENDING, pb.APPROVAL_STATE_EXPIRED)

    async def _end(
        self, job: Job, old: pb.ApprovalState.ValueType, new: pb.ApprovalState.ValueType, answer: str = ""
    ) -> None:
        with suppress(NotFound):
            async with changing(self._database, job.workspace, rules.conversation_of(job.subject)) as (_, family):
                if (call := steps.find(family[0], job.subject)).approval.state == old:
                    steps.end(family[0], call, new, answer)
            self._scheduler.act_on([change.state for change in family])
