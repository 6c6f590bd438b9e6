"""Starts the likeliest child while the orchestrator is still deciding."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from repasse.v1 import turn_pb2 as pb
from repasse.v1.workspace_pb2 import AGENT_MODE_TASK

from ...team import agents
from .context import Context, RunChild
from .deciders import Choice, by_routing_model
from .member import Member
from .results import NeedsRealRun, Result
from .trail import Trail

# A guess must never take calls that the decision, its retries or the right child could need.
_BUDGET_SHARE = 4
_MIN_BUDGET = 20


class Speculation:
    def __init__(self, context: Context, run_child: RunChild) -> None:
        self._context, self._run_child = context, run_child
        self._trail = Trail(room=math.inf)
        self._budget = context.budget.part(context.budget.left // _BUDGET_SHARE)
        self._work: tuple[Member, asyncio.Future[Result]] | None = None

    async def while_the_model_decides(self, member: Member, context: Context) -> Choice:
        if child := _likely_child(member, context):
            tentative = replace(context, budget=self._budget, trail=self._trail, tentative=True, predicted="")
            self._work = child, asyncio.ensure_future(self._run_child(child, tentative))
            context = context.limited_to(context.budget.left - self._budget.left)
        return await by_routing_model(member, context)

    async def result_for(self, chosen: Member) -> Result | None:
        """The guessed child's result, if it is the chosen one and got as far as it would have for real."""
        if self._work is None or self._work[0].path != chosen.path:
            return None
        result = await self._work[1]
        # Short of calls, it may still have answered, but through a skip or a fallback that the real run would not need.
        if isinstance(result, NeedsRealRun) or self._budget.fell_short:
            return None
        self._work = None
        self._context.trail.remark(chosen, pb.REMARK_KIND_GUESS_KEPT)
        for step in self._trail.steps:
            self._context.trail.add(step)
        self._context.trail.examples = self._trail.examples | self._context.trail.examples
        return result

    async def drop(self) -> None:
        """Of work that is thrown away, the trail keeps only what it cost."""
        if self._work:
            child, work = self._work
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)
            self._context.trail.remark(child, pb.REMARK_KIND_GUESS_DROPPED)
            for step in self._trail.steps:
                if step.HasField("model_call"):
                    self._context.trail.add(step)


@asynccontextmanager
async def speculating(context: Context, run_child: RunChild) -> AsyncIterator[Speculation]:
    speculation = Speculation(context, run_child)
    try:
        yield speculation
    finally:
        await speculation.drop()


def _likely_child(member: Member, context: Context) -> Member | None:
    if not member.agent.shortcuts.speculate or context.budget.left < _MIN_BUDGET:
        return None
    for child in map(member.below, agents.offered_children(member.agent)):
        likely = (
            child.agent.name == context.predicted if context.predicted else child.holds(context.inputs.last_speaker)
        )
        # A task cannot start before its brief is written.
        if likely and child.agent.mode != AGENT_MODE_TASK:
            affordable = agents.calls_to_finish(member.agent) <= context.budget.left // _BUDGET_SHARE
            return child if affordable else None
    return None
