"""Checks skills, knowledge bases and scripts, and that what a file declares is used."""

import re
from collections.abc import Sequence

from repasse.v1 import workspace_pb2 as pb

from ....runtime.settings import SCRIPTED
from ....team.folding import fold
from ....team.json_schema import parse_json
from ....team.stages import stage_names
from ..extraction import SUFFIXES, Unreadable, extract
from ..tree import AgentNode
from .checks import HOUR, NAME, NAME_RULE, Checks, each, quoted

_SKILL_NAME = re.compile(r"[a-z0-9-]{1,64}")
_SHA256 = re.compile(r"[0-9a-f]{64}")


def check_library(checks: Checks, roots: list[AgentNode]) -> None:
    file = checks.file
    agents = [node.agent for root in roots for node in root.subtree()]
    checks.unique((f"{at}.name", skill.name) for at, skill in each("skills", file.skills))
    for at, skill in each("skills", file.skills):
        checks.form(f"{at}.name", skill.name, _SKILL_NAME, "use 1-64 lower-case letters, digits or '-'")
        checks.required(f"{at}.description", skill.description, "the model reads it to know when to load the skill")
        checks.required(f"{at}.body", skill.body, "the skill's instructions")

    checks.unique((f"{at}.name", base.name) for at, base in each("knowledge", file.knowledge))
    for at, base in each("knowledge", file.knowledge):
        checks.form(f"{at}.name", base.name, NAME, NAME_RULE)
        if not base.documents:
            checks.fault(f"{at}.documents", "is required: at least one document", "REQUIRED")
        checks.unique((field, document.path) for field, document in each(f"{at}.documents", base.documents))
        for field, document in each(f"{at}.documents", base.documents):
            _check_document(checks, field, document)

    checks.unique(((f"{at}.name", script.name) for at, script in each("scripts", file.scripts)), fold)
    names = [agent.name for agent in agents]
    stages = [stage for funnel in file.funnels for stage in stage_names(funnel)]
    for at, script in each("scripts", file.scripts):
        checks.name(f"{at}.name", script.name)
        for field, rule in each(f"{at}.rules", script.rules):
            _check_script_rule(checks, field, rule, names, stages)
    _check_use(checks, agents)


def _check_document(checks: Checks, field: str, document: pb.Document) -> None:
    if not document.path.lower().endswith(SUFFIXES):
        checks.fault(f"{field}.path", f"must end in {', '.join(SUFFIXES)}; convert the document to one of those")
        return
    try:
        for part in _unread_parts(checks, document):
            checks.warn(field, f"{quoted(document.path)} is read without {part}")
    except Unreadable as why:
        checks.fault(field, f"{quoted(document.path)} {why}")


def _unread_parts(checks: Checks, document: pb.Document) -> Sequence[str]:
    if document.content:
        return extract(document.path, document.content).unread
    if not document.sha256:
        raise Unreadable("is empty; give it content, or remove it")
    if not _SHA256.fullmatch(document.sha256):
        raise Unreadable(
            "has a `sha256` that is not 64 lower-case hex digits; remove that, so that the file is read again"
        )
    if (operator := checks.operator) is None:
        return ()
    if document.sha256 not in operator.documents:
        missing = "is not stored in this workspace; upload it again, or remove its `sha256` so that the file is read"
        raise Unreadable(operator.unreadable.get(document.sha256, missing))
    return operator.documents[document.sha256]


def _check_script_rule(checks: Checks, at: str, rule: pb.ScriptRule, agents: list[str], stages: list[str]) -> None:
    if rule.agent:
        checks.refers(f"{at}.agent", rule.agent, agents, "agent", fold)
    checks.patterns(f"{at}.stages", rule.stages, stages)
    checks.span(at, rule, "delay", most=HOUR, zero=True)
    if rule.transfer_to and rule.say:
        checks.fault(f"{at}.say", "is dropped beside `transfer_to`; remove one of them")
    # Only a warning, because a script may err on purpose, to try out corrections.
    if rule.transfer_to and fold(rule.transfer_to) not in map(fold, agents):
        checks.warn(f"{at}.transfer_to", f"there is no agent {quoted(rule.transfer_to)}, so this transfer is refused")
    for field, call in each(f"{at}.calls", rule.calls):
        checks.required(f"{field}.tool", call.tool, "the name of the tool to call")
        if call.arguments and not _is_json_object(call.arguments):
            checks.fault(f"{field}.arguments", "must be a JSON object, or a map such as {stage: Closer}")


def _is_json_object(text: str) -> bool:
    try:
        return isinstance(parse_json(text), dict)
    except ValueError:
        return False


def _check_use(checks: Checks, agents: list[pb.Agent]) -> None:
    for kind in ("tools", "mcp_servers", "skills", "knowledge"):
        used = {item if isinstance(item, str) else item.name for agent in agents for item in getattr(agent, kind)}
        for at, declared in each(kind, getattr(checks.file, kind)):
            if declared.name not in used:
                why = f"no agent lists {quoted(declared.name)}; add it to an agent's `{kind}`, or remove it"
                checks.warn(at, why, "UNUSED")
    models = {fold(model) for agent in agents for model in (agent.model, *agent.fallback_models)}
    for at, script in each("scripts", checks.file.scripts):
        if fold(f"{SCRIPTED}/{script.name}") not in models:
            why = f"no agent has the model {quoted(f'{SCRIPTED}/{script.name}')}, so this script never runs"
            checks.warn(at, why, "UNUSED")
