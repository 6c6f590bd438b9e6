"""Checks one agent's own fields, and that each is somewhere where it has an effect."""

import re
from collections.abc import Iterator

from repasse.v1 import workspace_pb2 as pb

from ....runtime.settings import SCRIPTED
from ....runtime.times import seconds_in
from ....team import agents, limits
from ....team.folding import fold
from ....team.profiles import profile_of
from ....translation import N_, _
from ..tree import AgentNode
from .checks import HOUR, MINUTE, NEEDS_FUNNEL, Checks, does_nothing, each, needs_funnel, quoted, too_many
from .models import check_model_name
from .tools import check_approval

_COLOR = re.compile(r"#[0-9a-fA-F]{6}")
_PATH = re.compile(
    r"(?:@|file:|!include )?\s?(?:(?:[.~]{0,2}[/\\]|[a-z]:\\)[^\n]{1,250}|\S{1,250}|[\w-]+[/\\][^\n]{1,250})"
    r"\.(?:md|markdown|txt|prompt|j2|jinja2?|ya?ml|json|docx?|pdf)|\.{1,2}[/\\]\S{1,250}",
    re.IGNORECASE,
)
_MAX_TOKENS = 1_000_000
_MAX_FALLBACK_MODELS = 5

_OF_ROOTS = (
    "id",
    "funnel",
    "variables",
    "failure_reply",
    "max_model_calls",
    "history_messages",
    "debounce",
    "max_debounce",
    "renamed_from",
    "resume_after",
    "staff_within",
    "follow_ups",
    "bot_cap",
    "answer_within",
    "memory",
)
_OF_SPEAKERS = (
    "tools",
    "mcp_servers",
    "skills",
    "knowledge",
    "crm",
    "hand_to_human",
    "may_stay_silent",
    "may_schedule",
    "may_offer_choices",
    "files",
)
_OF_LLM_AGENTS = (
    "model",
    "fallback_models",
    "instruction",
    "user_message_template",
    "temperature",
    "top_p",
    "max_tokens",
    "routing_only",
    "shortcuts",
    "failure_reply",
    *_OF_SPEAKERS,
)


def check_agent(checks: Checks, node: AgentNode, stages: list[str] | None) -> None:
    agent, at = node.agent, node.field
    checks.name(f"{at}.name", agent.name)
    if node.level == limits.LEVELS + 1:
        checks.fault(
            at,
            f"is at level {node.level}; a team has at most {limits.LEVELS}, counting the root",
            sentence=_("A team has at most %(limit)s levels. Move this agent up.", limit=limits.LEVELS),
        )
    if agent.color:
        checks.form(f"{at}.color", agent.color, _COLOR, N_("use #rrggbb, such as #1a73e8"))
    _check_placement(checks, node)
    _check_mode(checks, node)
    checks.span(at, agent, "timeout", limit=HOUR)
    checks.number(f"{at}.retry", agent.retry, "attempts", 1, 10)
    checks.span(f"{at}.retry", agent.retry, "initial_delay", limit=MINUTE, zero=True)
    checks.schema(f"{at}.input_schema", agent.input_schema)
    checks.schema(f"{at}.output_schema", agent.output_schema)
    if agents.is_llm(agent):
        _check_model(checks, node)
        check_not_a_path(checks, f"{at}.instruction", agent.instruction)
        check_not_a_path(checks, f"{at}.user_message_template", agent.user_message_template)
    if agents.speaks(agent):
        _check_lists(checks, node)
        _check_crm(checks, f"{at}.crm", agent.crm, stages)


def check_not_a_path(checks: Checks, field: str, text: str) -> None:
    if _PATH.fullmatch(text.strip()):
        checks.warn(
            field,
            f"{quoted(text.strip())} looks like a file's path, and the model gets just that; put the file's text here",
            sentence=_("This looks like a file's path, and the file is not read. Paste its text here."),
        )


def _check_placement(checks: Checks, node: AgentNode) -> None:
    unreported = {field.name for field, _ in node.agent.ListFields()}
    for names, why in _fields_without_effect(node):
        for name in names:
            if name in unreported:
                unreported.remove(name)
                checks.fault(f"{node.field}.{name}", why, "NO_EFFECT", sentence=_why_no_effect(node, name))


def _fields_without_effect(node: AgentNode) -> Iterator[tuple[tuple[str, ...], str]]:
    agent = node.agent
    if node.parent is None:
        # A root does chat, so it may say so.
        names = ("act_when",) if agent.mode == pb.AGENT_MODE_CHAT else ("mode", "act_when")
        yield names, "is for sub-agents, and a root has no parent; remove it"
    else:
        yield _OF_ROOTS, "is for root agents only; remove it, or move it to the root"
        if not agents.is_llm(node.parent.agent):
            yield ("act_when",), "has no effect under a workflow, which runs its sub-agents by rule; remove it"
    if not agents.is_llm(agent):
        yield _OF_LLM_AGENTS, "is for LLM agents only, and this is a workflow; remove it, or move it to an LLM agent"
    elif agents.is_routing_only(agent):
        yield _OF_SPEAKERS, "has no effect on an agent that only routes; move it to a sub-agent"
    else:
        yield ("shortcuts",), "needs `routing_only`; set that, or remove this"
    if node.answers_in_json:
        yield (
            ("may_offer_choices",),
            "has no effect on an agent whose answer is JSON, for an `output_schema`; remove it",
        )
    elif not node.may_have_last_word:
        yield ("may_offer_choices",), "has no effect here, as another agent writes the reply; move it to that agent"
    if agent.type != pb.AGENT_TYPE_LOOP:
        yield ("max_iterations", "allow_exit"), "is for loops only; remove it, or set `type: loop`"
    if agent.on_error != pb.ON_ERROR_FALLBACK:
        yield ("fallback_agent",), "needs `on_error: fallback`; set that, or remove this"


def _why_no_effect(node: AgentNode, name: str) -> str:
    if name == "fallback_agent":
        return _("This has no effect until “If it fails” is “Run the stand-in”.")
    if name == "may_offer_choices" and agents.speaks(node.agent):
        return _("Only an agent whose own text goes to the contact can offer options. Turn this off.")
    return does_nothing()


def _check_mode(checks: Checks, node: AgentNode) -> None:
    agent, field = node.agent, f"{node.field}.mode"
    if node.parent is None or agent.mode not in (pb.AGENT_MODE_TASK, pb.AGENT_MODE_SINGLE_TURN):
        return
    if not agents.is_llm(agent):
        checks.fault(
            field,
            "must be chat on a workflow; remove it",
            sentence=_("This type of agent needs “Can call on other agents” on."),
        )
    elif agent.sub_agents:
        checks.fault(
            field,
            "must be chat on an agent with sub-agents; remove it, or remove them",
            sentence=_("An agent with sub-agents needs “Can call on other agents” on."),
        )
    elif agent.mode == pb.AGENT_MODE_TASK and not agents.is_llm(node.parent.agent):
        checks.fault(
            field,
            "cannot be task under a workflow, which has no model to return to; use chat or single_turn",
            sentence=_("The agent above has no model to hand a result back to. Turn both switches on, or both off."),
        )


def _check_model(checks: Checks, node: AgentNode) -> None:
    agent, at, operator = node.agent, node.field, checks.operator
    if not node.model:
        why = "is required, as no agent above has one to inherit; write PROVIDER/MODEL"
        checks.fault(f"{at}.model", why, "REQUIRED", sentence=_("Choose a model: no agent above has one to inherit."))
    elif agent.model:
        check_model_name(checks, f"{at}.model", agent.model)
    _check_fallback_models(checks, node)
    checks.number(at, agent, "temperature", 0, 2)
    checks.number(at, agent, "top_p", 0, 1)
    checks.number(at, agent, "max_tokens", 1, _MAX_TOKENS)
    for setting in ("temperature", "top_p"):
        if agent.HasField(setting) and not profile_of(node.model, operator.settings if operator else None).sampling:
            why = f"is not sent, because {node.model} refuses it; remove it"
            checks.warn(
                f"{at}.{setting}",
                why,
                "NOT_SENT",
                model=node.model,
                sentence=_("This is not sent, because %(model)s refuses it.", model=node.model),
            )


def _check_fallback_models(checks: Checks, node: AgentNode) -> None:
    at, models = f"{node.field}.fallback_models", node.agent.fallback_models
    if len(models) > _MAX_FALLBACK_MODELS:
        checks.fault(
            at, f"has {len(models)}; the limit is {_MAX_FALLBACK_MODELS}", sentence=too_many(_MAX_FALLBACK_MODELS)
        )
    for field, model in each(at, models):
        check_model_name(checks, field, model)
    checks.unique([(f"{node.field}.model", node.model), *each(at, models)], _model_key)


def _model_key(model: str) -> str:
    return fold(model) if model.startswith(f"{SCRIPTED}/") else model


def _check_lists(checks: Checks, node: AgentNode) -> None:
    agent, file = node.agent, checks.file
    for field, names, declared, what in (
        ("tools", agent.tools, file.tools, "tool"),
        ("mcp_servers", [access.name for access in agent.mcp_servers], file.mcp_servers, "MCP server"),
        ("skills", agent.skills, file.skills, "skill"),
        ("knowledge", agent.knowledge, file.knowledge, "knowledge base"),
        ("files", agent.files, file.files, "file"),
    ):
        known = [item.name for item in declared] if names else []
        checks.unique(each(f"{node.field}.{field}", names))
        for at, name in each(f"{node.field}.{field}", names):
            checks.refers(at, name, known, what)
    _check_tool_timeouts(checks, node)
    for at, access in each(f"{node.field}.mcp_servers", agent.mcp_servers):
        check_approval(checks, f"{at}.approval", access.approval)
        for field, tool in each(f"{at}.allow", access.allow):
            checks.required(field, tool, "a tool's name")


def _check_tool_timeouts(checks: Checks, node: AgentNode) -> None:
    agent, file = node.agent, checks.file
    seconds = seconds_in(agent.timeout) or agents.TIMEOUT_SECONDS
    for declared, names in ((file.tools, agent.tools), (file.mcp_servers, [used.name for used in agent.mcp_servers])):
        for item in declared if names else ():
            if seconds_in(item.timeout) > seconds and item.name in names:
                why = f"is {seconds:g}s, which ends a call to {quoted(item.name)} before its own timeout; raise it"
                checks.warn(
                    f"{node.field}.timeout",
                    why,
                    sentence=_("This ends a call to “%(name)s” before its own time is up. Raise it.", name=item.name),
                )


def _check_crm(checks: Checks, at: str, crm: pb.CrmAccess, stages: list[str] | None) -> None:
    if pb.CRM_TOOL_NONE in crm.tools and len(crm.tools) > 1:
        checks.fault(
            f"{at}.tools",
            "`none` stands alone; remove it, or remove the others",
            sentence=_("Tick again what the agent can do, and save."),
        )
    if pb.CRM_TOOL_MOVE_DEAL in crm.tools and stages == []:
        checks.fault(f"{at}.tools", f"move_deal {NEEDS_FUNNEL}", "NEEDS_FUNNEL", sentence=needs_funnel())
    if crm.move_to and crm.tools and pb.CRM_TOOL_MOVE_DEAL not in crm.tools:
        checks.fault(
            f"{at}.move_to",
            "has no effect without move_deal; add that to `crm.tools`, or remove this",
            sentence=_("This has no effect until “Move the deal” is ticked."),
        )
    checks.patterns(f"{at}.move_to", crm.move_to, stages)
