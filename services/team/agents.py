"""What an agent's fields mean when they are left unset, and what follows from its place in the tree."""

import copy
import re
from collections.abc import Iterator
from zoneinfo import ZoneInfo

from repasse.v1 import workspace_pb2 as pb

from ..runtime.errors import InvalidArgument, NotFound
from ..runtime.times import seconds_in
from .folding import fold

TIME_ZONE = "America/Sao_Paulo"
CLOCK = re.compile(r"([01][0-9]|2[0-3]):[0-5][0-9]")
"""An edge of `allowed_hours`."""
TEMPERATURE = 0.7
TOP_P = 0.95
TIMEOUT_SECONDS = 30.0
TOOL_TIMEOUT_SECONDS = 10.0
DEBOUNCE_SECONDS = 4.0
FAILURE_REPLY = "Desculpe, tive um problema para responder agora. Pode enviar sua mensagem de novo em instantes?"
HOLDING_REPLY = "Vou confirmar com a equipe e já volto."
FAREWELL = "Vou chamar uma pessoa da equipe para continuar com você."
CRM_TOOLS = (
    pb.CRM_TOOL_MOVE_DEAL,
    pb.CRM_TOOL_ADD_TAG,
    pb.CRM_TOOL_REMOVE_TAG,
    pb.CRM_TOOL_UPDATE_CONTACT,
    pb.CRM_TOOL_ADD_NOTE,
)


def zone_of(file: pb.WorkspaceFile) -> ZoneInfo:
    return ZoneInfo(file.time_zone or TIME_ZONE)


def is_llm(agent: pb.Agent) -> bool:
    return agent.type in (pb.AGENT_TYPE_UNSPECIFIED, pb.AGENT_TYPE_LLM)


def is_routing_only(agent: pb.Agent) -> bool:
    return agent.HasField("routing_only")


def speaks(agent: pb.Agent) -> bool:
    """Whether it has words and tools of its own. The others only choose or run their sub-agents."""
    return is_llm(agent) and not is_routing_only(agent)


def child_named(parent: pb.Agent, name: str) -> pb.Agent | None:
    return next((child for child in parent.sub_agents if fold(child.name) == fold(name)), None)


def offered_children(parent: pb.Agent) -> list[pb.Agent]:
    """The children that the model may choose from. One with stages speaks only there, or as a fallback."""
    return [child for child in parent.sub_agents if not child.act_when.stages]


def subtree(agent: pb.Agent) -> Iterator[pb.Agent]:
    yield agent
    for child in agent.sub_agents:
        yield from subtree(child)


def corrections(agent: pb.Agent) -> int:
    return agent.routing_only.corrections if agent.routing_only.HasField("corrections") else 1


def learn_agreement(agent: pb.Agent) -> float:
    return agent.shortcuts.learn_agreement if agent.shortcuts.HasField("learn_agreement") else 0.98


def is_learnable(child: pb.Agent, parent: pb.Agent) -> bool:
    """Whether a learned decision may choose this child. A task needs a brief, which only the model can write."""
    return parent.shortcuts.learn and not child.act_when.stages and child.mode != pb.AGENT_MODE_TASK


def attempts(agent: pb.Agent) -> int:
    if not agent.HasField("retry"):
        return 1
    return agent.retry.attempts if agent.retry.HasField("attempts") else 2


def initial_delay(agent: pb.Agent) -> float:
    return seconds_in(agent.retry.initial_delay) if agent.retry.HasField("initial_delay") else 1.0


def max_model_calls(root: pb.Agent) -> int:
    return root.max_model_calls if root.HasField("max_model_calls") else 100


def history_messages(root: pb.Agent) -> int:
    return root.history_messages if root.HasField("history_messages") else 40


def debounce(root: pb.Agent, *, from_connection: bool) -> float:
    """People type in bursts. A backend may have gathered them already."""
    return seconds_in(root.debounce) if root.HasField("debounce") or not from_connection else DEBOUNCE_SECONDS


def max_debounce(root: pb.Agent) -> float:
    return seconds_in(root.max_debounce) if root.HasField("max_debounce") else 4 * debounce(root, from_connection=True)


def bot_cap(root: pb.Agent) -> tuple[int, float]:
    """So many turns in so many seconds."""
    cap = root.bot_cap
    return cap.turns if cap.HasField("turns") else 60, seconds_in(cap.per) if cap.HasField("per") else 600.0


def failure_reply(root: pb.Agent) -> str:
    if not is_llm(root):
        return ""
    return root.failure_reply if root.HasField("failure_reply") else FAILURE_REPLY


def calls_to_finish(agent: pb.Agent) -> int:
    """The model calls that the agent needs on its costliest route, when nothing fails and no tool is called."""
    needs = [calls_to_finish(child) for child in agent.sub_agents]
    if agent.type == pb.AGENT_TYPE_LOOP:
        return sum(needs) * (1 if agent.allow_exit else max(agent.max_iterations, 1))
    if not is_llm(agent):
        return sum(needs)
    routing_only = is_routing_only(agent)
    choosing = 0 if routing_only and not offered_children(agent) else 1
    routes = [choosing]
    for child, need in zip(agent.sub_agents, needs, strict=True):
        returning = child.mode == pb.AGENT_MODE_TASK and not routing_only
        routes.append(need + returning + (0 if child.act_when.stages else 1))
        if routing_only and fold(child.name) == fold(agent.routing_only.fallback):
            routes.append(need + choosing)
    return max(routes)


def find_root(file: pb.WorkspaceFile, agent_id: str) -> pb.Agent | None:
    if not agent_id and len(file.agents) == 1:
        return file.agents[0]
    return next((root for root in file.agents if root.id == agent_id), None)


def root_of(file: pb.WorkspaceFile, agent_id: str) -> pb.Agent:
    if (root := find_root(file, agent_id)) is not None:
        return root
    ids = ", ".join(root.id for root in file.agents)
    if not agent_id:
        raise InvalidArgument.at("agent_id", f"is required; use one of: {ids}")
    raise NotFound(f"no root agent has the id {agent_id[:100]!r}; use one of: {ids}", reason="AGENT_NOT_FOUND")


def answer_within(root: pb.Agent) -> float:
    return seconds_in(root.answer_within) if root.HasField("answer_within") else 900.0


def staff_within(root: pb.Agent) -> float:
    """0 is never."""
    return seconds_in(root.staff_within) if root.HasField("staff_within") else 900.0


def checks_of(agent: pb.Agent, above: pb.Checks) -> pb.Checks:
    """Its lists add to those above it, and its other values replace theirs."""
    if not agent.HasField("checks"):
        return above
    checks = copy.deepcopy(above)
    checks.MergeFrom(agent.checks)
    return checks
