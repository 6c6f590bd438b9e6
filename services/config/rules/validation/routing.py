"""Checks how an agent uses its sub-agents: their number, who is chosen when, and who stands in for whom."""

from collections.abc import Iterator, Mapping

from repasse.v1 import workspace_pb2 as pb

from ....team import agents
from ....team.folding import fold, words
from ....team.stages import owner_of
from ....translation import _
from ..tree import AgentNode
from .checks import Checks, each, listed, named, quoted

MAX_CHILDREN = 100
_CHILD_COUNTS = {
    pb.AGENT_TYPE_SEQUENTIAL: (1, MAX_CHILDREN, "a sequential agent needs 1 or more"),
    pb.AGENT_TYPE_PARALLEL: (2, MAX_CHILDREN, "a parallel agent needs 2 or more"),
    pb.AGENT_TYPE_LOOP: (1, 1, "a loop needs exactly 1; to repeat several, put them in a sequential agent"),
}


def check_children(checks: Checks, node: AgentNode, stages: list[str] | None) -> None:
    agent, count = node.agent, len(node.children)
    least, limit, rule = _CHILD_COUNTS.get(agent.type, (0, MAX_CHILDREN, ""))
    if count > MAX_CHILDREN:
        rule = f"the limit is {MAX_CHILDREN}, so group them"
    if count > limit:
        checks.fault(
            f"{node.field}.sub_agents",
            f"has {count}; {rule}",
            "TOO_MANY_SUB_AGENTS",
            limit=limit,
            sentence=_(
                "Too many sub-agents: this type takes at most %(limit)s. Remove some, or group them under another "
                "agent.",
                limit=limit,
            ),
        )
    elif count < least:
        checks.fault(
            f"{node.field}.sub_agents",
            f"has {count}; {rule}",
            "TOO_FEW_SUB_AGENTS",
            least=least,
            sentence=_("Add a sub-agent: this type needs at least %(least)s.", least=least),
        )
    checks.unique(((f"{child.field}.name", child.agent.name) for child in node.children), fold)
    _check_on_error(checks, node)
    _check_fallback_cycles(checks, node)
    if agent.type == pb.AGENT_TYPE_LOOP:
        _check_loop(checks, node)
    if agents.is_llm(agent):
        _check_act_when(checks, node, stages)
        if agents.is_routing_only(agent):
            _check_routing_only(checks, node)


def check_stage_owners(checks: Checks, node: AgentNode, stages: list[str]) -> None:
    """`stages` are those in which a turn can come to this agent."""
    claims = [(child, child.agent.act_when.stages) for child in node.children if child.agent.act_when.stages]
    if not agents.is_llm(node.agent):
        claims = []
    owners = {stage: owner_of(stage, claims) for stage in stages}
    unowned = [stage for stage, owner in owners.items() if owner is None]
    if claims and unowned:
        by_fallback = agents.is_routing_only(node.agent) and not agents.offered_children(node.agent)
        who = f"the fallback, {node.agent.routing_only.fallback}, answers" if by_fallback else "the model decides"
        checks.warn(
            f"{node.field}.sub_agents",
            f"no sub-agent owns {listed(unowned)}, so there {who}; if that is not meant, add to an `act_when.stages`",
            "UNOWNED_STAGES",
            stages=listed(unowned),
            sentence=_(
                "No sub-agent owns these stages, so the model or the fallback decides there: %(stages)s",
                stages=named(unowned),
            ),
        )
    stand_ins = {fold(node.agent.routing_only.fallback), *(fold(c.agent.fallback_agent) for c in node.children)}
    for child in node.children:
        own = [stage for stage, owner in owners.items() if owner is child]
        if fold(child.agent.name) in stand_ins:
            own = stages
        elif not (claims and child.agent.act_when.stages):
            own = unowned
        if stages and not own:
            why = "never speaks to a contact, as other agents own every stage that could lead here"
            checks.warn(
                child.field,
                why,
                "NEVER_SPEAKS",
                sentence=_("This agent never speaks to a contact: others own every stage that could lead to it."),
            )
        check_stage_owners(checks, child, own)


def cycles(following: Mapping[str, str]) -> Iterator[list[str]]:
    """Each ring among keys that lead to one other key."""
    seen: set[str] = set()
    for key in following:
        route = []
        while key in following and key not in seen:
            seen.add(key)
            route.append(key)
            key = following[key]
        if key in route:
            yield route[route.index(key) :]


def _check_on_error(checks: Checks, node: AgentNode) -> None:
    agent, at, parent = node.agent, node.field, node.parent
    if agent.on_error == pb.ON_ERROR_CONTINUE and (parent is None or agents.is_llm(parent.agent)):
        checks.fault(
            f"{at}.on_error",
            "can be continue only for a workflow's sub-agent; use fail or fallback",
            sentence=_("“Go on without it” is only for a step of a sequential, parallel or loop agent."),
        )
    if agent.on_error != pb.ON_ERROR_FALLBACK:
        return
    if parent is None or len(parent.children) == 1:
        checks.fault(
            f"{at}.on_error",
            "cannot be fallback, as this agent has no sibling to run in its place",
            sentence=_("This agent has no sibling to run in its place."),
        )
    elif checks.required(f"{at}.fallback_agent", agent.fallback_agent, "the sibling that runs in this agent's place"):
        siblings = [sibling.agent.name for sibling in parent.children if sibling is not node]
        checks.refers(f"{at}.fallback_agent", agent.fallback_agent, siblings, "sibling", fold)


def _check_fallback_cycles(checks: Checks, node: AgentNode) -> None:
    falling = {fold(c.agent.name): c for c in node.children if c.agent.on_error == pb.ON_ERROR_FALLBACK}
    for ring in cycles({name: fold(child.agent.fallback_agent) for name, child in falling.items()}):
        # An agent that names itself has already been told that it is not its own sibling.
        if len(ring) > 1:
            route = " → ".join(falling[name].agent.name for name in (*ring, ring[0]))
            checks.fault(
                f"{falling[ring[0]].field}.fallback_agent",
                f"makes a cycle; let one of them fail: {route}",
                sentence=_(
                    "These agents stand in for each other in a ring: %(route)s. Let one of them fail.", route=route
                ),
            )


def _check_loop(checks: Checks, node: AgentNode) -> None:
    if not node.agent.HasField("max_iterations"):
        checks.fault(
            f"{node.field}.max_iterations",
            "is required on a loop; use a number from 1 to 50",
            "REQUIRED",
            sentence=_("This is required."),
        )
    checks.number(node.field, node.agent, "max_iterations", 1, 50)
    if node.agent.allow_exit and node.children and not any(map(_can_exit, node.agent.sub_agents)):
        checks.fault(
            f"{node.field}.allow_exit",
            "has no effect, as `exit_loop` ends only the inner loop; remove it",
            sentence=_("This has no effect, as its agents can end only the inner loop. Turn it off."),
        )


def _can_exit(agent: pb.Agent) -> bool:
    return agent.type != pb.AGENT_TYPE_LOOP and (
        not agent.sub_agents or agents.speaks(agent) or any(map(_can_exit, agent.sub_agents))
    )


def _check_act_when(checks: Checks, node: AgentNode, stages: list[str] | None) -> None:
    claimed: list[tuple[str, str]] = []
    for child in node.children:
        when, at = child.agent.act_when, f"{child.field}.act_when"
        checks.patterns(f"{at}.stages", when.stages, stages)
        claimed += each(f"{at}.stages", when.stages)
        hints = [name for name in ("always", "intents", "keywords") if getattr(when, name)]
        for name in hints if when.stages else ():
            why = "has no effect beside `stages`, which keep the model from choosing; remove one"
            checks.fault(
                f"{at}.{name}",
                why,
                "HINT_BESIDE_STAGES",
                sentence=_("An agent that owns stages is not chosen by subject. Clear this, or untick its stages."),
            )
        if not (when.stages or hints or when.description or child.agent.description or child.agent.role):
            why = "is empty, so the orchestrator's model has only a name to go by"
            checks.warn(
                f"{child.field}.description",
                why,
                "UNDESCRIBED",
                sentence=_("With no description, the orchestrator has only the name to go by."),
            )
        for field, keyword in each(f"{at}.keywords", when.keywords):
            if not words(keyword):
                checks.fault(
                    field,
                    f"{quoted(keyword)} holds no letter or digit, so it matches nothing; remove it",
                    sentence=_("Each line needs a letter or a digit. Punctuation and emoji do not count."),
                )
    checks.unique(claimed, fold)


def _check_routing_only(checks: Checks, node: AgentNode) -> None:
    agent, at = node.agent, f"{node.field}.routing_only"
    checks.number(at, agent.routing_only, "corrections", 0, 5)
    if not agent.sub_agents:
        checks.fault(
            at,
            "needs a sub-agent to route to; add one, or remove this",
            sentence=_("Add a sub-agent to route to, or turn this off."),
        )
    elif checks.required(f"{at}.fallback", agent.routing_only.fallback, "the sub-agent that answers by default"):
        names = [child.name for child in agent.sub_agents]
        checks.refers(f"{at}.fallback", agent.routing_only.fallback, names, "sub-agent", fold)
    offered = agents.offered_children(agent)
    if agent.shortcuts.keywords and not any(child.act_when.keywords for child in offered):
        checks.fault(
            f"{node.field}.shortcuts.keywords",
            "has no effect until a sub-agent has `act_when.keywords`",
            sentence=_("This has no effect until a sub-agent has “Keywords”."),
        )
    if agent.shortcuts.speculate and not offered:
        checks.fault(
            f"{node.field}.shortcuts.speculate",
            "has no effect, as the model has no sub-agent to choose",
            sentence=_("This has no effect, as the model has no sub-agent to choose."),
        )
    if agent.shortcuts.learn and len(offered) < 2:
        checks.fault(
            f"{node.field}.shortcuts.learn",
            "has no effect until the model has two sub-agents to choose from",
            sentence=_("This has no effect until the model has two sub-agents to choose from."),
        )
    elif agent.shortcuts.learn and not any(agents.is_learnable(child, agent) for child in offered):
        checks.fault(
            f"{node.field}.shortcuts.learn",
            "has no effect, as only the model can write a task's brief",
            sentence=_("This has no effect, as only the model can brief a sub-agent that does a task."),
        )
    if agent.shortcuts.HasField("learn_agreement") and not agent.shortcuts.learn:
        checks.fault(
            f"{node.field}.shortcuts.learn_agreement",
            "has no effect without `learn`; set that, or remove this",
            sentence=_("This has no effect until “Learn to route” is on."),
        )
    checks.number(f"{node.field}.shortcuts", agent.shortcuts, "learn_agreement", 0.8, 0.995)
