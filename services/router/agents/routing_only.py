"""A routing-only orchestrator: it chooses a child, and has no way to speak."""

from dataclasses import replace

from repasse.v1 import turn_pb2 as pb

from ...team.agents import calls_to_finish
from .context import Context, RunChild
from .deciders import Choice, decide, may_be_reached_by_stage, was_reached_by_stage
from .member import Member
from .results import Result
from .speculation import speculating


async def run(member: Member, context: Context, run_child: RunChild) -> Result:
    fallback = member.child(member.agent.routing_only.fallback)

    async def run_chosen(child: Member, context: Context) -> Result:
        # Nothing waits for a child that the fallback would replace, so it gets its whole timeout to outlast a fault.
        if context.may_wait and child.path != fallback.path:
            context = replace(context, may_wait=may_be_reached_by_stage(child, member, context.inputs))
        return await run_child(child, context)

    async with speculating(context, run_chosen) as speculation:
        choice = await decide(member, context, speculation.while_the_model_decides)
        assert isinstance(choice, Choice), "a routing-only agent always chooses"
        result = await speculation.result_for(choice.child)
    if result is None:
        # Whatever the child spends, the fallback should still be able to answer.
        spare = context.budget.left - (0 if choice.child.path == fallback.path else calls_to_finish(fallback.agent))
        allowed = max(spare, calls_to_finish(choice.child.agent))
        result = await run_chosen(choice.child, context.briefed(choice.brief).limited_to(allowed))
    if not isinstance(result, pb.TurnError) or fallback.holds(result.agent_path) or choice.child.path == fallback.path:
        return result
    # An outage changes no persona: the contact waits for the agent whose stage it is.
    if result.passing and context.may_wait and was_reached_by_stage(result.agent_path, member, context.inputs):
        return result
    context.trail.fall_back(member, choice.child, fallback)
    return await run_child(fallback, context)
