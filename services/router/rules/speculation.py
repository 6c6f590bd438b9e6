"""Starts the child that spoke last while the orchestrator is still deciding."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from repasse.v1 import turn_pb2 as pb
from repasse.v1.workspace_pb2 import AGENT_MODE_TASK

from ...common import agents
from .context import Context, RunChild
from .place import Place
from .results import Held, Result
from .trail import Trail

# A guess must never take calls that the decision, its retries or the right child could need.
_BUDGET_SHARE = 4
_LEAST_BUDGET = 20


class Guess:
    def __init__(self, child: Place | None, context: Context, run_child: RunChild) -> None:
        self.deciding = context
        """The context in which the orchestrator decides meanwhile."""
        self._context = context
        self._trail = Trail(room=math.inf)
        self._budget = context.budget.part(context.budget.left // _BUDGET_SHARE)
        self._work: tuple[Place, asyncio.Future[Result]] | None = None
        if child:
            self.deciding = context.limited_to(context.budget.left - self._budget.left)
            tentative = replace(context, budget=self._budget, trail=self._trail, tentative=True)
            self._work = child, asyncio.ensure_future(run_child(child, tentative))

    async def result_for(self, chosen: Place) -> Result | None:
        """The guessed child's result, if it is the chosen one and got as far as it would have for real."""
        if self._work is None or self._work[0].path != chosen.path:
            return None
        result = await self._work[1]
        # Short of calls, it may still have answered, but through a skip or a fallback that the real run would not need.
        if isinstance(result, Held) or self._budget.fell_short:
            return None
        self._work = None
        self._context.trail.remark(chosen, pb.REMARK_KIND_GUESS_KEPT)
        for step in self._trail.steps:
            self._context.trail.add(step)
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
async def guessing(place: Place, context: Context, run_child: RunChild) -> AsyncIterator[Guess]:
    guess = Guess(_likely_child(place, context), context, run_child)
    try:
        yield guess
    finally:
        await guess.drop()


def _likely_child(place: Place, context: Context) -> Place | None:
    if not place.agent.shortcuts.speculate or context.budget.left < _LEAST_BUDGET:
        return None
    for child in map(place.below, agents.offered_children(place.agent)):
        # A task cannot start before its brief is written.
        if child.holds(context.scene.last_speaker) and child.agent.mode != AGENT_MODE_TASK:
            affordable = agents.calls_to_finish(place.agent) <= context.budget.left // _BUDGET_SHARE
            return child if affordable else None
    return None
