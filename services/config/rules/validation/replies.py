"""Checks an agent's `checks`, and warns of one that may win a deal on the contact's word."""

from repasse.v1 import workspace_pb2 as pb

from ....team import agents, tools
from ....team.folding import words
from ....team.stages import matches
from ....translation import _
from ..tree import AgentNode
from .checks import NAME, Checks, does_nothing, each, quoted
from .models import check_model_name


def check_reply_checks(checks: Checks, node: AgentNode) -> None:
    own, at = node.agent.checks, f"{node.field}.checks"
    phrases = list(each(f"{at}.never_say", own.never_say))
    for field, claim in each(f"{at}.claims", own.claims):
        checks.required(f"{field}.says", "".join(claim.says), "the words that say that it was done")
        phrases += each(f"{field}.says", claim.says)
        _check_needed_tool(checks, f"{field}.needs", claim.needs, node)
    for field, phrase in phrases:
        if not words(phrase):
            checks.fault(field, "has no word in it, so it would never match", sentence=_("Write at least one word."))
    for field, rule in each(f"{at}.rules", own.rules):
        checks.required(field, rule)
    if own.model:
        check_model_name(checks, f"{at}.model", own.model)
        if not any(below.checks.rules for below in node.subtree()):
            checks.fault(
                f"{at}.model",
                "has no effect without `rules`; add some, or remove this",
                "NO_EFFECT",
                sentence=does_nothing(),
            )


def _check_needed_tool(checks: Checks, field: str, name: str, node: AgentNode) -> None:
    """Only its server knows an MCP tool's name, unless `allow` gives it."""
    while node.parent:
        node = node.parent
    team = list(agents.subtree(node.agent))
    known = [tool for agent in team for tool in agent.tools]
    for access in (access for agent in team for access in agent.mcp_servers):
        if name.startswith(f"{access.name}__") and not (access.allow and all(map(NAME.fullmatch, access.allow))):
            return
        known += [f"{access.name}__{tool}" for tool in access.allow]
    known += {tool.name for agent in team for tool in tools.granted_to(agent) if not tool.ends_run}
    checks.refers(field, name, sorted(set(known)), "tool in this team called")


def check_wins(checks: Checks, node: AgentNode, funnel: pb.Funnel | None) -> None:
    agent = node.agent
    if not funnel or not agents.speaks(agent) or not tools.MOVE_DEAL.granted(agent):
        return
    proofs = {
        field.key
        for field in checks.file.contact_fields
        if field.type == pb.FIELD_TYPE_FILE or field.agent_access in (pb.AGENT_ACCESS_READ, pb.AGENT_ACCESS_NONE)
    }
    for stage in (*funnel.stages, *funnel.vocabulary):
        may_move = any(matches(pattern, stage.name) for pattern in agent.crm.move_to or ["*"])
        if stage.kind == pb.STAGE_KIND_WON and may_move and proofs.isdisjoint(stage.requires):
            checks.warn(
                f"{node.field}.crm.move_to",
                f"lets this agent win a deal on the contact's word, by moving it to {quoted(stage.name)}; leave that "
                "stage out, or have it require a field that agents cannot write",
                sentence=_(
                    "This agent can win a deal on the contact's word, by moving it to “%(stage)s”. "
                    "Leave that stage out, or have it require a field that agents cannot change.",
                    stage=stage.name,
                ),
            )
            return
