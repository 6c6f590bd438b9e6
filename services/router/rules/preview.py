"""Who would answer, found by the turn's own rules, without letting that agent speak."""

from dataclasses import replace

from repasse.v1 import turn_pb2 as pb

from ...common import agents
from . import routing_only
from .attempt import Attempt
from .choices import Choice, by_stage
from .context import Context
from .place import Place


async def decide(context: Context) -> Choice | pb.TurnError:
    context = replace(context, tentative=True)
    choice = Choice(Place.of_root(context.scene.root), pb.TRANSFER_REASON_UNSPECIFIED)
    while isinstance(deeper := await _choose(choice.child, context), Choice):
        context.trail.transfer(choice.child, deeper.child, deeper.reason, deeper.detail)
        choice = deeper
    return deeper or choice


async def _choose(place: Place, context: Context) -> Choice | pb.TurnError | None:
    if agents.is_routing_only(place.agent):
        return routing_only.by_rule(place, context) or await routing_only.by_model(place, context)
    if not agents.is_llm(place.agent):
        return None
    choice = by_stage(place, context.scene)
    if choice or not agents.offered_children(place.agent):
        return choice
    outcome = await Attempt(place).ask(context)
    if outcome.HasField("transfer"):
        return Choice(place.child(outcome.transfer.to), pb.TRANSFER_REASON_MODEL)
    return outcome.failure if outcome.HasField("failure") else None
