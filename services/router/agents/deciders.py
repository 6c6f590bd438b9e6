"""Who speaks next: the one chain of deciders, cheapest first, that a turn and `Route` both go through."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from repasse.internal.v1.executor_pb2 import Outcome
from repasse.v1 import turn_pb2 as pb

from ...runtime.workspaces import is_sandbox
from ...team import agents
from ...team.causes import cause, in_english
from ...team.keywords import keywords_in
from ...team.stages import owner_of
from ..learning.rules import example_of, training_example
from .attempt import Attempt
from .context import Context
from .inputs import TurnInputs
from .member import Member
from .results import Answer, answer_of


@dataclass(frozen=True)
class Choice:
    child: Member
    reason: pb.TransferReason.ValueType
    detail: str = ""
    brief: str = ""
    before: Answer | None = None
    """What the parent did on its way to the choice, such as CRM changes."""
    cause: pb.Cause | None = None


AskModel = Callable[[Member, Context], Awaitable[Choice | Outcome]]


async def decide(member: Member, context: Context, ask_model: AskModel, *, teaches: bool = True) -> Choice | Outcome:
    """The child that takes over from an LLM agent, or else how the agent's own run ended."""
    choice = _by_stage(member, context.inputs)
    if agents.is_routing_only(member.agent):
        choice = choice or await _by_keyword(member, context.inputs) or _with_nobody_offered(member, context.inputs)
    if choice is None and member.agent.shortcuts.learn:
        return noted(await _by_learning(member, context, ask_model, teaches=teaches), member, context)
    return noted(choice or await ask_model(member, context), member, context)


def noted(decision: Choice | Outcome, member: Member, context: Context) -> Choice | Outcome:
    if isinstance(decision, Choice):
        context.trail.transfer(member, decision.child, decision.reason, decision.detail, decision.cause)
    return decision


async def who_would_answer(context: Context) -> Choice | pb.TurnError:
    """Follows the decisions down from the root, and stops where an agent would speak."""
    context = replace(context, tentative=True)
    choice = Choice(Member.of_root(context.inputs.root), pb.TRANSFER_REASON_UNSPECIFIED)
    while agents.is_llm(choice.child.agent):
        decision = await decide(choice.child, context, _ask_only_to_route, teaches=False)
        if isinstance(decision, Outcome):
            return decision.failure if decision.HasField("failure") else choice
        choice = decision
    return choice


def was_reached_by_stage(path: str, member: Member, inputs: TurnInputs) -> bool:
    """Whether the way from a member down to a path goes through an agent that owns the deal's stage."""
    owner = _by_stage(member, inputs)
    on_the_way = [child for child in member.children() if child.holds(path)]
    return any(
        (owner and owner.child.path == child.path) or was_reached_by_stage(path, child, inputs) for child in on_the_way
    )


def may_be_reached_by_stage(child: Member, member: Member, inputs: TurnInputs) -> bool:
    """Whether a member's child, or an agent below that child, owns the deal's stage."""
    return was_reached_by_stage(child.path, member, inputs) or any(
        may_be_reached_by_stage(below, child, inputs) for below in child.children()
    )


def _by_stage(member: Member, inputs: TurnInputs) -> Choice | None:
    owner = owner_of(inputs.stage, ((child, child.act_when.stages) for child in member.agent.sub_agents))
    return None if owner is None else Choice(member.below(owner), pb.TRANSFER_REASON_STAGE, inputs.stage)


async def _by_keyword(member: Member, inputs: TurnInputs) -> Choice | None:
    """The child whose keywords appear in what the contact said, if there is exactly one."""
    if not member.agent.shortcuts.keywords:
        return None
    said = (text for message in inputs.messages for text in (message.text, *(a.text for a in message.attachments)))
    offered, choices = agents.offered_children(member.agent), []
    keywords = [word for child in offered for word in child.act_when.keywords]
    found = await keywords_in(inputs.workspace, " ".join(said), keywords)
    for child in offered:
        if keyword := next((word for word in child.act_when.keywords if word in found), None):
            choices.append(Choice(member.below(child), pb.TRANSFER_REASON_KEYWORD, keyword))
    return choices[0] if len(choices) == 1 else None


def _with_nobody_offered(member: Member, inputs: TurnInputs) -> Choice | None:
    if agents.offered_children(member.agent):
        return None
    return _fallback(member, cause(pb.CAUSE_KIND_STAGE_UNOWNED, stage=inputs.stage))


async def _by_learning(member: Member, context: Context, ask_model: AskModel, *, teaches: bool) -> Choice | Outcome:
    """The classifier's choice if it may decide, and else the model's, which it learns from."""
    inputs = context.inputs
    # A follow-up has no message to go by.
    if context.predictor is None or not inputs.messages or is_sandbox(inputs.workspace):
        return await ask_model(member, context)
    example = example_of(member, inputs, context.handed)
    prediction = await context.predictor.predict(member, inputs, example, teaches=teaches)
    if prediction.decides:
        return Choice(member.child(prediction.child), pb.TRANSFER_REASON_LEARNED)
    choice = await ask_model(member, replace(context, predicted=prediction.child) if prediction.audits else context)
    if not (teaches and isinstance(choice, Choice)) or choice.reason == pb.TRANSFER_REASON_FALLBACK:
        return choice
    # One of the `fallback_models` may choose by other lights.
    if member.fallback_models and context.trail.last_model_of(member) != member.model:
        return choice
    context.trail.examples.setdefault(
        member.path, training_example(member, inputs, example, prediction, choice.child.agent.name)
    )
    return replace(choice, detail=prediction.child) if prediction.audits else choice


async def by_routing_model(member: Member, context: Context) -> Choice:
    """A routing-only agent's model, which is corrected if it does not transfer, and then overruled."""
    attempt = Attempt(member)
    names = ", ".join(child.name for child in agents.offered_children(member.agent))
    reserved = max(map(agents.calls_to_finish, member.agent.sub_agents))
    context = replace(context, may_wait=False).limited_to(max(1, context.budget.left - reserved))
    reason, corrections = pb.TRANSFER_REASON_MODEL, agents.corrections(member.agent)
    while (outcome := await attempt.ask(context)).HasField("no_transfer") and corrections:
        context.trail.remark(member, pb.REMARK_KIND_CORRECTION, outcome.no_transfer)
        context = context.with_note(
            "correction",
            f"Your last response was discarded ({outcome.no_transfer}). You cannot answer the contact. "
            f"Call transfer_to_agent with one of these names: {names}.",
        )
        reason, corrections = pb.TRANSFER_REASON_CORRECTION, corrections - 1
    if outcome.HasField("transfer"):
        return Choice(member.child(outcome.transfer.to), reason, brief=outcome.transfer.brief)
    return _fallback(member, cause(pb.CAUSE_KIND_NO_CHOICE, error=outcome.no_transfer or outcome.failure.message))


async def by_speaking_model(attempt: Attempt, member: Member, context: Context) -> Choice | Outcome:
    """The model of an agent that may answer by itself instead of choosing."""
    outcome = await attempt.ask(context)
    if not outcome.HasField("transfer"):
        return outcome
    before = answer_of(member, outcome)
    return Choice(member.child(outcome.transfer.to), pb.TRANSFER_REASON_MODEL, "", outcome.transfer.brief, before)


async def _ask_only_to_route(member: Member, context: Context) -> Choice | Outcome:
    if agents.is_routing_only(member.agent):
        return await by_routing_model(member, context)
    if not agents.offered_children(member.agent):
        return Outcome()
    return await by_speaking_model(Attempt(member), member, context)


def _fallback(member: Member, why: pb.Cause) -> Choice:
    detail = why.details.get("error") or in_english(why)
    return Choice(member.child(member.agent.routing_only.fallback), pb.TRANSFER_REASON_FALLBACK, detail, cause=why)
