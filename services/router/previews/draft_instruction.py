"""`DraftInstruction`: a model writes an agent's instruction from its place in the team."""

from repasse.internal.v1.executor_pb2 import RunRequest
from repasse.v1.config_pb2 import GetDraftRequest
from repasse.v1.router_pb2 import DraftInstructionRequest, DraftInstructionResponse
from repasse.v1.workspace_pb2 import Agent, AgentType, WorkspaceFile

from ...runtime.errors import FailedPrecondition, InvalidArgument, NotFound
from ...runtime.fields import check_text
from ...runtime.ids import new_id
from ...runtime.rpc.peers import Peers
from ...runtime.times import duration
from ...team import agents, limits
from ...team.agents import root_of
from ...team.stages import funnel_named, stage_names
from ..agents.context import Executor
from ..agents.member import Member
from ..agents.trail import Trail
from ..prompts.run_request import introduce, set_models

GUIDANCE_CHARS = 10_000
_TIMEOUT_SECONDS = 50
_MODEL_CALLS = 3
_BRIEFING = """\
You write the system prompt of one agent in a team that answers a business's contacts, as on WhatsApp.
Answer with that prompt alone, addressed to the agent, in the language of the team's names and descriptions.
Say who the agent is, what it must achieve, how it speaks, what it must leave to its colleagues, and what it must not \
invent or promise. Invent no fact about the business, such as a price or an address.
The engine already tells the agent its tools, its colleagues and the contact's record, so do not list them.
You may use {{contact.name}}, {{deal.stage}} and {{today}}. Use no other double braces."""


async def draft_instruction(
    peers: Peers, executor: Executor, request: DraftInstructionRequest
) -> DraftInstructionResponse:
    check_text("guidance", request.guidance, GUIDANCE_CHARS)
    file = request.file
    if not request.HasField("file"):
        file = (await peers.config.GetDraft(GetDraftRequest(workspace=request.workspace))).draft.file
    lineage = _lineage(root_of(file, request.agent_id), list(request.sub_agents))
    member = lineage[-1]
    if not agents.is_llm(member.agent):
        raise InvalidArgument.at("sub_agents", f"{member.agent.name!r} is a workflow, which has no instruction")
    if "/" not in (model := request.model or member.model):
        raise InvalidArgument.at("model", "is required as PROVIDER/MODEL, unless the agent has or inherits one")
    run = RunRequest(
        workspace=request.workspace,
        turn_id=new_id("draft"),
        agent=member.agent.name,
        agent_path=member.path,
        temperature=agents.TEMPERATURE,
        top_p=agents.TOP_P,
        instruction=_BRIEFING,
        input=_briefing_of(file, lineage, request.guidance)[: limits.TEXT],
        allowance=_MODEL_CALLS,
        timeout=duration(_TIMEOUT_SECONDS),
    )
    set_models(run, model, () if request.model else member.fallback_models, file)
    trail = Trail()
    outcome = await executor(run, trail.add)
    if not outcome.text:
        raise FailedPrecondition(f"{model} wrote nothing: {outcome.failure.message}", reason="MODEL_FAILED")
    return DraftInstructionResponse(instruction=outcome.text.strip(), usage=trail.usage())


def _lineage(root: Agent, names: list[str]) -> list[Member]:
    members = [Member.of_root(root)]
    for name in names:
        parent = members[-1]
        if (child := agents.child_named(parent.agent, name)) is None:
            known = ", ".join(child.name for child in parent.agent.sub_agents) or "none"
            raise NotFound(f"{parent.path} has no sub-agent {name[:100]!r}; it has: {known}", reason="AGENT_NOT_FOUND")
        members.append(parent.below(child))
    return members


def _briefing_of(file: WorkspaceFile, lineage: list[Member], guidance: str) -> str:
    root, agent = lineage[0].agent, lineage[-1].agent
    parent = lineage[-2].agent if len(lineage) > 1 else None
    facts = {
        "The agent": introduce(agent),
        "What its author wants": guidance,
        "Its rule": "It only chooses a sub-agent, and never answers." if agents.is_routing_only(agent) else "",
        "Its place in the team": lineage[-1].path,
        "Its parent": f"{introduce(parent)}\n  Type: {_type_of(parent)}" if parent else "",
        "Its colleagues": "\n".join(
            introduce(other) for other in (parent.sub_agents if parent else ()) if other != agent
        ),
        "Its sub-agents": "\n".join(map(introduce, agent.sub_agents)),
        "The sales funnel's stages": "; ".join(stage_names(funnel_named(file, root.funnel))),
        "Its tools": "; ".join(f"{tool.name}: {tool.description}" for tool in file.tools if tool.name in agent.tools),
        "Its instruction today, to improve on": agent.instruction,
    }
    return "\n\n".join(f"{label}:\n{text}" for label, text in facts.items() if text.strip())


def _type_of(agent: Agent) -> str:
    known = agent.type in AgentType.values() and not agents.is_llm(agent)
    return f"{AgentType.Name(agent.type).removeprefix('AGENT_TYPE_').lower()} workflow" if known else "orchestrator"
