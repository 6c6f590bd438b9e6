"""Checks skills, knowledge bases, shared files and scripts, and that what a file declares is used."""

import re
from collections.abc import Sequence

from repasse.v1 import workspace_pb2 as pb

from ....extraction import SUFFIXES, Unreadable, extract, unread_sentence
from ....runtime.settings import SCRIPTED
from ....team import files
from ....team.folding import fold
from ....team.json_schema import parse_json
from ....team.stages import stage_names
from ....translation import N_, _
from ..tree import AgentNode
from .agents import check_not_a_path
from .checks import HOUR, NAME, NAME_RULE, Checks, cut, each, quoted

_SKILL_NAME = re.compile(r"[a-z0-9-]{1,64}")
_SHA256 = re.compile(r"[0-9a-f]{64}")


def check_library(checks: Checks, roots: list[AgentNode]) -> None:
    file = checks.file
    agents = [node.agent for root in roots for node in root.subtree()]
    checks.unique((f"{at}.name", skill.name) for at, skill in each("skills", file.skills))
    for at, skill in each("skills", file.skills):
        checks.form(f"{at}.name", skill.name, _SKILL_NAME, N_("use 1-64 lower-case letters, digits or '-'"))
        checks.required(f"{at}.description", skill.description, "the model reads it to know when to load the skill")
        checks.required(f"{at}.body", skill.body, "the skill's instructions")
        check_not_a_path(checks, f"{at}.body", skill.body)

    checks.unique((f"{at}.name", base.name) for at, base in each("knowledge", file.knowledge))
    for at, base in each("knowledge", file.knowledge):
        checks.form(f"{at}.name", base.name, NAME, NAME_RULE)
        if not base.documents:
            checks.fault(
                f"{at}.documents",
                "is required: at least one document",
                "REQUIRED",
                sentence=_("Add at least one document."),
            )
        checks.unique((field, document.path) for field, document in each(f"{at}.documents", base.documents))
        for field, document in each(f"{at}.documents", base.documents):
            _check_document(checks, field, document)

    checks.unique((f"{at}.name", shared.name) for at, shared in each("files", file.files))
    for at, shared in each("files", file.files):
        _check_shared_file(checks, at, shared)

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
        checks.fault(
            f"{field}.path",
            f"must end in {', '.join(SUFFIXES)}; convert the document to one of those",
            sentence=_(
                "%(name)s: this kind of document cannot be read. Use one of: %(endings)s.",
                name=cut(document.path),
                endings=", ".join(SUFFIXES),
            ),
        )
        return
    try:
        for part in _unread_parts(checks, document):
            checks.warn(
                field,
                f"{quoted(document.path)} is read without {part}",
                sentence=f"{cut(document.path)}: {unread_sentence(part)}",
            )
    except Unreadable as why:
        checks.fault(field, f"{quoted(document.path)} {why}", sentence=f"{cut(document.path)}: {why.sentence}")


def _unread_parts(checks: Checks, document: pb.Document) -> Sequence[str]:
    if document.content:
        return extract(document.path, document.content).unread
    _check_hash(document.sha256)
    if (operator := checks.operator) is None:
        return ()
    if document.sha256 not in operator.documents:
        raise operator.unreadable.get(document.sha256) or _not_stored()
    return operator.documents[document.sha256]


def _not_stored() -> Unreadable:
    return Unreadable(
        "is not stored in this workspace; upload it again, or remove its `sha256` so that the file is read",
        sentence=_("It is not stored here. Choose it again."),
    )


def _check_hash(sha256: str) -> None:
    if not sha256:
        raise Unreadable("is empty; give it content, or remove it", sentence=_("It is empty. Choose another."))
    if not _SHA256.fullmatch(sha256):
        raise Unreadable(
            "has a `sha256` that is not 64 lower-case hex digits; remove that, so that the file is read again",
            sentence=_("It is not stored here. Choose it again."),
        )


def _check_shared_file(checks: Checks, at: str, shared: pb.SharedFile) -> None:
    checks.form(f"{at}.name", shared.name, NAME, NAME_RULE)
    checks.required(f"{at}.description", shared.description, "the model reads it to know when to send the file")
    if not checks.required(f"{at}.path", shared.path, "the file to send"):
        return
    checks.name(f"{at}.path", shared.path)
    if (expected := files.type_of(shared.path)) is None:
        checks.fault(
            f"{at}.path",
            f"must end in {', '.join(files.TYPES)}; WhatsApp carries no other type",
            sentence=_(
                "WhatsApp does not carry this kind of file. Use one of: %(endings)s.", endings=", ".join(files.TYPES)
            ),
        )
        return
    try:
        _check_content(checks, shared, expected)
    except Unreadable as why:
        checks.fault(f"{at}.path", f"{quoted(shared.path)} {why}", sentence=f"{cut(shared.path)}: {why.sentence}")


def _check_content(checks: Checks, shared: pb.SharedFile, expected: files.FileType) -> None:
    size, start = len(shared.content), shared.content[: files.SIGNATURE_BYTES]
    if not size:
        _check_hash(shared.sha256)
        if checks.operator is None:
            return
        if shared.sha256 not in checks.operator.files:
            raise _not_stored()
        size, start = checks.operator.files[shared.sha256]
    if size > (limit := files.MAX_BYTES[expected.kind]):
        raise Unreadable(
            f"has {size:,} bytes; the limit for its type is {limit:,}, so make it smaller",
            sentence=_("It is larger than %(limit)s MB. Make it smaller, or split it.", limit=limit // 10**6),
        )
    if not re.match(expected.signature, start, re.DOTALL):
        what = "Opus in Ogg" if expected.mime_type == "audio/ogg" else "what its ending says"
        raise Unreadable(
            f"is not {what}, so WhatsApp would refuse it; convert it",
            sentence=_("It is not what its ending says, so WhatsApp would refuse it. Convert it."),
        )


def _check_script_rule(checks: Checks, at: str, rule: pb.ScriptRule, agents: list[str], stages: list[str]) -> None:
    if rule.agent:
        checks.refers(f"{at}.agent", rule.agent, agents, "agent", fold)
    checks.patterns(f"{at}.stages", rule.stages, stages)
    checks.span(at, rule, "delay", limit=HOUR, zero=True)
    if rule.transfer_to and rule.say:
        checks.fault(
            f"{at}.say",
            "is dropped beside `transfer_to`; remove one of them",
            sentence=_("Fill in “Say” or “Transfer to”, not both."),
        )
    # Only a warning, because a script may err on purpose, to try out corrections.
    if rule.transfer_to and fold(rule.transfer_to) not in map(fold, agents):
        checks.warn(
            f"{at}.transfer_to",
            f"there is no agent {quoted(rule.transfer_to)}, so this transfer is refused",
            sentence=_("“%(value)s” does not exist, or was renamed.", value=rule.transfer_to),
        )
    for field, call in each(f"{at}.calls", rule.calls):
        checks.required(f"{field}.tool", call.tool, "the name of the tool to call")
        if call.arguments and not _is_json_object(call.arguments):
            checks.fault(
                f"{field}.arguments",
                "must be a JSON object, or a map such as {stage: Closer}",
                sentence=_('Write a JSON object, such as {"stage": "Closer"}.'),
            )


def _is_json_object(text: str) -> bool:
    try:
        return isinstance(parse_json(text), dict)
    except ValueError:
        return False


def _check_use(checks: Checks, agents: list[pb.Agent]) -> None:
    for kind in ("tools", "mcp_servers", "skills", "knowledge", "files"):
        used = {item if isinstance(item, str) else item.name for agent in agents for item in getattr(agent, kind)}
        for at, declared in each(kind, getattr(checks.file, kind)):
            if declared.name not in used:
                why = f"no agent lists {quoted(declared.name)}; add it to an agent's `{kind}`, or remove it"
                checks.warn(at, why, "UNUSED", sentence=_("No agent uses this yet."))
    models = {fold(model) for agent in agents for model in (agent.model, *agent.fallback_models)}
    for at, script in each("scripts", checks.file.scripts):
        if fold(f"{SCRIPTED}/{script.name}") not in models:
            why = f"no agent has the model {quoted(f'{SCRIPTED}/{script.name}')}, so this script never runs"
            checks.warn(at, why, "UNUSED", sentence=_("No agent uses this yet."))
