"""A routing-only orchestrator: it chooses a child, and has no way to speak."""

from repasse.v1 import turn_pb2 as pb

from ...common import agents
from ...common.agents import calls_to_finish
from .attempt import Attempt
from .choices import Choice, by_keyword, by_stage
from .context import Context, RunChild
from .place import Place
from .results import Result
from .speculation import guessing


async def run(place: Place, context: Context, run_child: RunChild) -> Result:
    fallback = place.child(place.agent.routing_only.fallback)
    result = None
    if choice := by_rule(place, context):
        context.trail.transfer(place, choice.child, choice.reason, choice.detail)
    else:
        async with guessing(place, context, run_child) as guess:
            choice = await by_model(place, guess.deciding)
            context.trail.transfer(place, choice.child, choice.reason, choice.detail)
            result = await guess.result_for(choice.child)
    if result is None:
        # Whatever the child spends, the fallback should still be able to answer.
        spare = context.budget.left - (0 if choice.child.path == fallback.path else calls_to_finish(fallback.agent))
        allowed = max(spare, calls_to_finish(choice.child.agent))
        result = await run_child(choice.child, context.briefed(choice.brief).limited_to(allowed))
    if (
        isinstance(result, pb.TurnError)
        and not fallback.holds(result.agent_path)
        and choice.child.path != fallback.path
    ):
        context.trail.transfer(place, fallback, pb.TRANSFER_REASON_FALLBACK, f"{choice.child.agent.name} failed")
        result = await run_child(fallback, context)
    return result


def by_rule(place: Place, context: Context) -> Choice | None:
    choice = by_stage(place, context.scene) or by_keyword(place, context.scene)
    if choice is None and not agents.offered_children(place.agent):
        return _fallback(place, f"no sub-agent owns the stage {context.scene.stage!r}")
    return choice


async def by_model(place: Place, context: Context) -> Choice:
    attempt = Attempt(place)
    names = ", ".join(child.name for child in agents.offered_children(place.agent))
    context = context.limited_to(max(1, context.budget.left - max(map(calls_to_finish, place.agent.sub_agents))))
    reason, corrections = pb.TRANSFER_REASON_MODEL, agents.corrections(place.agent)
    while (outcome := await attempt.ask(context)).HasField("no_transfer") and corrections:
        context.trail.remark(place, pb.REMARK_KIND_CORRECTION, outcome.no_transfer)
        context = context.told(
            "correction",
            f"Your last response was discarded ({outcome.no_transfer}). You cannot answer the contact. "
            f"Call transfer_to_agent with one of these names: {names}.",
        )
        reason, corrections = pb.TRANSFER_REASON_CORRECTION, corrections - 1
    if outcome.HasField("transfer"):
        return Choice(place.child(outcome.transfer.to), reason, brief=outcome.transfer.brief)
    return _fallback(place, outcome.no_transfer or outcome.failure.message)


def _fallback(place: Place, why: str) -> Choice:
    return Choice(place.child(place.agent.routing_only.fallback), pb.TRANSFER_REASON_FALLBACK, why)
