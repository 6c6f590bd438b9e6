"""One attempt at an LLM agent's own work: its runs on the executor, within one `timeout`."""

import asyncio
from functools import partial

from repasse.internal.v1.executor_pb2 import Outcome
from repasse.v1 import turn_pb2 as pb

from ...runtime.times import duration, seconds_in
from ...team import agents
from ...team.outcomes import CANCELLED
from ..prompts.run_request import PROMPT_CHARS, run_request
from .context import Context
from .member import Member
from .results import failure


class Attempt:
    def __init__(self, member: Member) -> None:
        self._member = member
        self._timeout = seconds_in(member.agent.timeout) or agents.TIMEOUT_SECONDS
        self._seconds_left = self._timeout

    async def ask(self, context: Context) -> Outcome:
        member = self._member
        # Calls or time that an outage used up are that outage's doing.
        spent = partial(failure, member, passing=context.trail.model_down is not None)
        if context.budget.left <= 0:
            context.budget.fall_short()
            return Outcome(failure=spent(pb.FAILURE_REASON_BUDGET, "max_model_calls is spent"))
        if self._seconds_left <= 0:
            return Outcome(failure=spent(pb.FAILURE_REASON_TIMEOUT, f"no answer within {self._timeout:g}s"))
        context.evidence.instructions |= dict.fromkeys((member.agent.instruction, member.agent.user_message_template))
        request = run_request(member, context)
        if len(request.instruction) + len(request.input) + len(request.handed) > PROMPT_CHARS:
            why = f"the prompt has more than {PROMPT_CHARS:,} characters"
            return Outcome(failure=failure(member, pb.FAILURE_REASON_MODEL, why))
        request.allowance = context.budget.left
        request.timeout.CopyFrom(duration(self._seconds_left))

        def record(step: pb.TrailStep) -> None:
            if step.HasField("model_call"):
                context.budget.spend()
            self._seconds_left -= seconds_in(step.duration)
            context.trail.add(step)

        try:
            outcome = await context.executor(request, record)
        except asyncio.CancelledError:
            # The provider may bill for the call in flight, so it counts, though its tokens are unknown.
            if context.budget.left > 0:
                call = pb.ModelCall(model=member.model, error=CANCELLED)
                record(pb.TrailStep(agent=member.agent.name, agent_path=member.path, model_call=call))
            raise
        # What a built-in tool recorded is lost with a run that fails.
        context.evidence.answers += (one for one in outcome.answers if one.text or not outcome.HasField("failure"))
        if outcome.HasField("failure"):
            outcome.failure.agent_path = member.path
            if outcome.failure.reason == pb.FAILURE_REASON_BUDGET:
                context.budget.fall_short()
        return outcome
