"""Checks the fields that only a root agent has."""

from ....runtime.workspaces import SLUG
from ....team import agents
from ....team.folding import fold
from ....team.message_templates import connections_of
from ....translation import _, number
from ..tree import AgentNode
from .checks import DAY, ID_RULE, MINUTE, Checks, cut, quoted
from .models import check_model_name


def check_root(checks: Checks, root: AgentNode) -> None:
    agent, at = root.agent, root.field
    checks.form(f"{at}.id", agent.id, SLUG, ID_RULE)
    if agent.renamed_from:
        _check_former_id(checks, root)
    if agent.funnel:
        checks.refers(f"{at}.funnel", agent.funnel, [funnel.name for funnel in checks.file.funnels], "funnel", fold)
    checks.number(at, agent, "history_messages", 0, 500)
    checks.number(f"{at}.bot_cap", agent.bot_cap, "turns", 0, 100_000)
    checks.span(f"{at}.bot_cap", agent.bot_cap, "per", limit=DAY)
    checks.span(at, agent, "answer_within", limit=DAY, zero=True)
    checks.span(at, agent, "resume_after", limit=3_650 * DAY)
    checks.span(at, agent, "staff_within", limit=30 * DAY, zero=True)
    _check_paths(checks, root)
    _check_budget(checks, root)
    _check_debounce(checks, root)
    if agent.HasField("memory"):
        _check_memory(checks, root)


def _check_former_id(checks: Checks, root: AgentNode) -> None:
    former, at = root.agent.renamed_from, f"{root.field}.renamed_from"
    checks.form(at, former, SLUG, ID_RULE)
    if sum(former in (other.id, other.renamed_from) for other in checks.file.agents) > 1 or former == root.agent.id:
        checks.fault(
            at,
            "is also a root's `id`, or another's `renamed_from`; once a renaming is published, it can be removed",
            sentence=_("A main agent has this identifier, or had it too. Clear this."),
        )


def _check_paths(checks: Checks, root: AgentNode) -> None:
    """A path stands for its agent in replies, trails and idempotency keys, and a name may hold a slash."""
    seen: dict[str, AgentNode] = {}
    for node in root.subtree():
        first = seen.setdefault(node.path, node)
        # Equal names have been refused already, at the siblings where they start.
        if first.agent.name != node.agent.name:
            why = f"gives it the path {quoted(node.path)}, which {first.field} has too; rename one of them"
            checks.fault(
                f"{node.field}.name",
                why,
                sentence=_(
                    "With this name, it cannot be told from another agent: %(path)s. Rename one of them.",
                    path=cut(node.path),
                ),
            )


def _check_budget(checks: Checks, root: AgentNode) -> None:
    checks.number(root.field, root.agent, "max_model_calls", 1, 1_000)
    needed, budget = agents.calls_to_finish(root.agent), agents.max_model_calls(root.agent)
    if needed > budget > 0:
        checks.fault(
            f"{root.field}.max_model_calls",
            f"is {budget}, but the team needs {needed:,} model calls to finish; raise it, or cut rounds or steps",
            sentence=_(
                "The team needs %(needed)s model calls to finish. Raise this, or cut rounds or steps.",
                needed=number(needed),
            ),
        )


def _check_debounce(checks: Checks, root: AgentNode) -> None:
    agent, at = root.agent, root.field
    checks.span(at, agent, "debounce", limit=5 * MINUTE, zero=True)
    checks.span(at, agent, "max_debounce", limit=20 * MINUTE)
    debounce = agents.debounce(agent, from_connection=bool(connections_of(checks.file, agent)))
    if agent.HasField("max_debounce") and not debounce:
        checks.fault(
            f"{at}.max_debounce",
            "has no effect without `debounce`; set that, or remove this",
            sentence=_("This has no effect until “Wait for more messages” is filled in."),
        )
    elif agent.HasField("max_debounce") and 0 < agents.max_debounce(agent) < debounce:
        checks.fault(
            f"{at}.max_debounce",
            "is shorter than `debounce`; make it at least as long",
            sentence=_("This cannot be shorter than “Wait for more messages”."),
        )


def _check_memory(checks: Checks, root: AgentNode) -> None:
    agent, at = root.agent, f"{root.field}.memory"
    if not agents.history_messages(agent):
        checks.fault(
            at,
            "has no effect with `history_messages: 0`; raise that, or remove this",
            "NO_EFFECT",
            sentence=_("This has no effect while “Messages of history” is 0."),
        )
    if agent.memory.model:
        check_model_name(checks, f"{at}.model", agent.memory.model)
    elif not agents.is_llm(agent):
        checks.fault(
            f"{at}.model",
            "is required, as a workflow has no model; write PROVIDER/MODEL",
            "REQUIRED",
            sentence=_("Choose a model: this type of agent has none of its own."),
        )
