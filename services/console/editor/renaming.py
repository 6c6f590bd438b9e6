"""When something in a file is renamed, makes all that referred to it use its new name."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from repasse.v1 import workspace_pb2 as pb

from ...runtime.settings import SCRIPTED
from ...team.agents import subtree
from ...team.folding import fold
from ...team.rows import paired, row_id
from ...team.stages import matches, owner_of, stage_names
from ...team.templates import FIELD_PREFIX, PLACEHOLDER
from .parts import Part, paired_parts

NAMING_FIELDS = ("name", "id", "key", "output_key")
Stage = tuple[str, str]
"""A funnel's name and a stage's."""
Pair = Callable[[Sequence[Any], Sequence[Any]], Iterable[tuple[Any, Any]]]
"""Gives each row of an old list with the row of a new list that it has become."""
_NAMED_ROWS = {"funnels": {"stages": "name", "vocabulary": "name"}, "settings": {"contact_fields": "key"}}


class Renamed(NamedTuple):
    part: Part
    """As it is now."""
    list: str
    """`wording`'s key for the part's list that holds the row. Empty if it is the part itself."""
    row: Any
    """In the old file."""
    field: str
    old: str
    new: str


class Renames:
    """The old and new names in one list. Calling it with a reference gives the name to use now."""

    def __init__(self, names: Iterable[tuple[str, str]], key: Callable[[str], str] = str) -> None:
        names, self._key = list(names), key
        # A name that another row still bears goes on meaning that row.
        kept = {key(old) for old, new in names if old == new}
        self.names = {key(old): (old, new) for old, new in names if key(old) and key(new) and key(old) not in kept}

    def __call__(self, name: str) -> str:
        return self.names.get(self._key(name), (name, name))[1] if self.names else name

    def update(self, message: Any, *fields: str) -> None:
        for field in fields:
            value = getattr(message, field)
            if isinstance(value, str) and self(value) != value:
                setattr(message, field, self(value))
            elif not isinstance(value, str) and (renamed := list(map(self, value))) != list(value):
                value[:] = renamed


def renamed_rows(old: pb.WorkspaceFile, new: pb.WorkspaceFile) -> Iterator[Renamed]:
    """The parts, stages and contact fields that have another name in `new`."""
    for before, after in paired_parts(old, new):
        if not (before and after):
            continue
        rows = [("", "name", before.message, after.message)] if after.path else []
        for name, field in _NAMED_ROWS.get(after.kind, {}).items():
            pairs = paired(getattr(before.message, name), getattr(after.message, name))
            rows += [(f"{after.kind}.{name}", field, was, now) for was, now in pairs]
        for key, field, was, now in rows:
            if (first := getattr(was, field)) and (second := getattr(now, field)) and first != second:
                yield Renamed(after, key, was, field, first, second)


def follow_renames(old: pb.WorkspaceFile, new: pb.WorkspaceFile, pair: Pair = paired) -> None:
    """Changes `new`. Prose is left as it is, even where it mentions a name."""
    _follow_agents(old, new, pair)
    _follow_funnels(old, new, pair)
    _follow_library(old, new, pair)
    _follow_scripts(old, new, pair)
    _follow_contact_fields(old, new, pair)


def with_renames_followed(old: pb.WorkspaceFile, edited: pb.WorkspaceFile) -> pb.WorkspaceFile:
    """For a worker."""
    follow_renames(old, edited)
    return edited


def note_former_id(root: pb.Agent, live: pb.WorkspaceFile, before: pb.WorkspaceFile) -> None:
    """Lets a root whose `id` was just edited keep the conversations that it has under its published one."""
    for published, was in paired(live.agents, before.agents):
        if row_id(was) == row_id(root):
            root.renamed_from = published.renamed_from if root.id == published.id else published.id


def dropped_stages(old: pb.WorkspaceFile, new: pb.WorkspaceFile) -> dict[Stage, Stage | None]:
    """Each stage that `new` lacks, with the one that it has become, if any."""
    successors = {
        (was.name, before.name): (funnel.name, after.name)
        for was, funnel in paired(old.funnels, new.funnels)
        for before, after in paired([*was.stages, *was.vocabulary], [*funnel.stages, *funnel.vocabulary])
    }
    kept = {(fold(funnel.name), fold(name)) for funnel in new.funnels for name in stage_names(funnel)}
    stages = ((funnel.name, name) for funnel in old.funnels for name in stage_names(funnel))
    return {stage: successors.get(stage) for stage in stages if (fold(stage[0]), fold(stage[1])) not in kept}


def _renames(pairs: Iterable[tuple[Any, Any]], field: str = "name", key: Callable[[str], str] = str) -> Renames:
    return Renames(((getattr(old, field), getattr(new, field)) for old, new in pairs), key)


def _follow_agents(old: pb.WorkspaceFile, new: pb.WorkspaceFile, pair: Pair) -> None:
    def team(was: pb.Agent, agent: pb.Agent) -> Iterator[tuple[pb.Agent, pb.Agent]]:
        yield was, agent
        children = list(pair(was.sub_agents, agent.sub_agents))
        names = _renames(children, key=fold)
        names.update(agent.routing_only, "fallback")
        for child in agent.sub_agents:
            names.update(child, "fallback_agent")
        for before, after in children:
            yield from team(before, after)

    roots, everyone = list(pair(old.agents, new.agents)), []
    for was, root in roots:
        everyone += (members := list(team(was, root)))
        _follow_keys(_prompts(root), _renames(members, "output_key"))
    ids, names = _renames(roots, "id"), _renames(everyone, key=fold)
    for connection in new.connections:
        ids.update(connection, "agent")
    for rule in _rules(new):
        names.update(rule, "agent", "transfer_to")


def _follow_funnels(old: pb.WorkspaceFile, new: pb.WorkspaceFile, pair: Pair) -> None:
    funnels = list(pair(old.funnels, new.funnels))
    names, every_stage = _renames(funnels, key=fold), []
    for root in new.agents:
        names.update(root, "funnel")
    for was, funnel in funnels:
        every_stage += (stages := [*pair(was.stages, funnel.stages), *pair(was.vocabulary, funnel.vocabulary)])
        for root in new.agents:
            if fold(root.funnel) == fold(funnel.name):
                _follow_stages(new, root, _renames(stages, key=fold), stage_names(funnel))
    # A script belongs to no team, so it may name a stage of any funnel.
    names, known = _renames(every_stage, key=fold), [name for funnel in new.funnels for name in stage_names(funnel)]
    for rule in _rules(new):
        _follow_patterns([rule.stages], names, known)
    _follow_argument(new, "move_deal", "stage", names)


def _follow_stages(file: pb.WorkspaceFile, root: pb.Agent, names: Renames, stages: list[str]) -> None:
    for agent in subtree(root):
        _follow_patterns([child.act_when.stages for child in agent.sub_agents], names, stages)
        _follow_patterns([agent.crm.move_to], names, stages)
    _follow_patterns([rule.stages for rule in root.follow_ups], names, stages)
    for rule in root.follow_ups:
        names.update(rule, "move_to")
    for connection in file.connections:
        if (connection.agent or file.agents[0].id) == root.id:
            _follow_patterns([template.stages for template in connection.whatsapp.templates], names, stages)


def _follow_patterns(rivals: Sequence[Any], names: Renames, stages: list[str]) -> None:
    """Of lists of patterns that compete for stages, the one that had a stage keeps it, even if by a `Prefix*`."""
    owners = {new: owner_of(old, enumerate(rivals)) for old, new in names.names.values()}
    for patterns in rivals if owners else ():
        kept = [names(pattern) for pattern in patterns if not _is_spent(pattern, names, stages)]
        if kept != list(patterns):
            patterns[:] = kept
    for stage, owner in owners.items():
        is_named = any(fold(pattern) == fold(stage) for patterns in rivals for pattern in patterns)
        if owner is not None and not is_named and owner_of(stage, enumerate(rivals)) != owner:
            rivals[owner].append(stage)


def _is_spent(pattern: str, names: Renames, stages: list[str]) -> bool:
    """Whether it is a prefix that matched only names which are gone."""
    matched = pattern.endswith("*") and any(matches(pattern, old) for old, _ in names.names.values())
    return matched and not any(matches(pattern, stage) for stage in stages)


def _follow_library(old: pb.WorkspaceFile, new: pb.WorkspaceFile, pair: Pair) -> None:
    kinds = ("tools", "skills", "knowledge", "files")
    names = {kind: _renames(pair(getattr(old, kind), getattr(new, kind))) for kind in (*kinds, "mcp_servers")}
    for agent in _agents(new):
        for kind in kinds:
            names[kind].update(agent, kind)
        for access in agent.mcp_servers:
            names["mcp_servers"].update(access, "name")
        for claim in agent.checks.claims:
            names["tools"].update(claim, "needs")
    for rule in _rules(new):
        for call in rule.calls:
            names["tools"].update(call, "tool")
    _follow_argument(new, "load_skill", "name", names["skills"])
    _follow_argument(new, "send_file", "name", names["files"])


def _follow_scripts(old: pb.WorkspaceFile, new: pb.WorkspaceFile, pair: Pair) -> None:
    scripts = pair(old.scripts, new.scripts)
    models = Renames(((f"{SCRIPTED}/{was.name}", f"{SCRIPTED}/{script.name}") for was, script in scripts), fold)
    for agent in _agents(new):
        models.update(agent, "model", "fallback_models")
        models.update(agent.memory, "model")
        models.update(agent.checks, "model")


def _follow_contact_fields(old: pb.WorkspaceFile, new: pb.WorkspaceFile, pair: Pair) -> None:
    fields = list(pair(old.contact_fields, new.contact_fields))
    names = _renames(fields, "key")
    for stage in (stage for funnel in new.funnels for stage in (*funnel.stages, *funnel.vocabulary)):
        names.update(stage, "requires")
    keys = Renames((FIELD_PREFIX + was, FIELD_PREFIX + key) for was, key in names.names.values())
    _follow_keys((prompt for root in new.agents for prompt in _prompts(root)), keys)
    _follow_keys(((tool, field) for tool in new.tools for field in ("url", "body", "headers")), keys)
    for template in (template for connection in new.connections for template in connection.whatsapp.templates):
        for part in (template, template.header, template.buttons):
            _follow_keys(
                [(part, field.name) for field, _ in part.ListFields() if not field.message_type or field.is_repeated],
                keys,
            )
    _follow_argument(new, "update_contact", "fields", names)


def _follow_keys(templates: Iterable[tuple[Any, str]], keys: Renames) -> None:
    """Takes each message with its field, which holds a template, or a list or a map of them."""

    def rewritten(text: str) -> str:
        return PLACEHOLDER.sub(lambda match: match[0].replace(match[1], keys(match[1])), text)

    for message, field in templates if keys.names else ():
        if isinstance(value := getattr(message, field), str):
            setattr(message, field, rewritten(value))
        else:
            for at in list(value) if hasattr(value, "keys") else range(len(value)):
                value[at] = rewritten(value[at])


def _follow_argument(file: pb.WorkspaceFile, tool: str, argument: str, names: Renames) -> None:
    """In the scripts' calls to a built-in tool, whose argument is a name, or a map from names."""
    for call in (call for rule in _rules(file) for call in rule.calls if call.tool == tool and names.names):
        # A draft may hold anything there.
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            value = (arguments := json.loads(call.arguments))[argument]
            renamed = names(value) if isinstance(value, str) else {names(key): item for key, item in value.items()}
            if renamed != value:
                call.arguments = json.dumps(arguments | {argument: renamed}, ensure_ascii=False)


def _prompts(root: pb.Agent) -> Iterator[tuple[Any, str]]:
    yield from ((agent, field) for agent in subtree(root) for field in ("instruction", "user_message_template"))
    yield from ((rule, "instruction") for rule in root.follow_ups)


def _agents(file: pb.WorkspaceFile) -> Iterator[pb.Agent]:
    return (agent for root in file.agents for agent in subtree(root))


def _rules(file: pb.WorkspaceFile) -> Iterator[pb.ScriptRule]:
    return (rule for script in file.scripts for rule in script.rules)
