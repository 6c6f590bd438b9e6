"""The fewest and the most model calls that an agent makes for one message, if it calls no tool."""

from typing import NamedTuple

from repasse.v1 import workspace_pb2 as pb

from ....team import agents
from ....team.folding import fold
from ..tree import AgentNode


class Cost(NamedTuple):
    least: int
    most: int


Children = list[tuple[pb.Agent, Cost]]


def cost_of(node: AgentNode, child_costs: list[Cost]) -> Cost:
    agent = node.agent
    children = _with_stand_ins(list(zip(agent.sub_agents, child_costs, strict=True)))
    if not agents.is_llm(agent):
        least, most = _of_workflow(agent, children)
    elif agents.is_routing_only(agent) and children:
        least, most = _of_routing_only(agent, children)
    else:
        least, most = _of_speaker(node, children)
    return Cost(least, most * max(agents.attempts(agent), 1))


def _with_stand_ins(children: Children) -> Children:
    """A child that fails may also cost what its chain of `fallback_agent`s does."""
    costs = []
    for child, (least, most) in children:
        others, failed = {fold(pair[0].name): pair for pair in children if pair[0] is not child}, child
        while failed.on_error == pb.ON_ERROR_FALLBACK and fold(failed.fallback_agent) in others:
            failed, cost = others.pop(fold(failed.fallback_agent))
            most += cost.most
        costs.append((child, Cost(least, most)))
    return costs


def _of_workflow(agent: pb.Agent, children: Children) -> Cost:
    rounds = max(agent.max_iterations, 1) if agent.type == pb.AGENT_TYPE_LOOP else 1
    least, most = sum(cost.least for _, cost in children), sum(cost.most for _, cost in children)
    return Cost(least * (1 if agent.allow_exit else rounds), most * rounds)


def _of_routing_only(agent: pb.Agent, children: Children) -> Cost:
    offered = [cost.most for child, cost in children if not child.act_when.stages]
    deciding = 1 + max(agents.corrections(agent), 0) if offered else 0
    if agent.shortcuts.speculate:
        deciding += max(offered, default=0)
    fallback = fold(agent.routing_only.fallback)
    rescue = next((cost.most for child, cost in children if fold(child.name) == fallback), 0)
    routes = []
    for child, cost in children:
        by_keyword = agent.shortcuts.keywords and child.act_when.keywords
        by_rule = child.act_when.stages or by_keyword or agents.is_learnable(child, agent)
        if fold(child.name) == fallback:
            most = deciding + cost.most
        else:
            most = (0 if child.act_when.stages else deciding) + cost.most + rescue
        routes.append(Cost(cost.least + (0 if by_rule else 1), most))
    return Cost(min(route.least for route in routes), max(route.most for route in routes))


def _of_speaker(node: AgentNode, children: Children) -> Cost:
    """It can always answer in one call. At worst it has each task done once, and then answers or transfers."""
    judged = bool(node.checks.rules) and node.may_have_last_word
    tasks, endings, by_stage = 0, [(2 if node.answers_in_json else 1) + judged], [0]
    for child, cost in children:
        if child.mode == pb.AGENT_MODE_TASK:
            tasks += cost.most + (0 if child.act_when.stages else 1)
        elif child.act_when.stages:
            by_stage.append(cost.most)
        else:
            endings.append(1 + cost.most)
    return Cost(1 + (judged and not children), max(tasks + max(endings), *by_stage))
