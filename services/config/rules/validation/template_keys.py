"""Checks that every `{{key}}` in a team's prompts is supplied, and in time."""

import re
from collections.abc import Iterator

from repasse.v1.workspace_pb2 import AGENT_ACCESS_NONE, AGENT_TYPE_PARALLEL, ContactField

from ....team.templates import BUILT_IN_KEYS, FIELD_PREFIX, YIELDING_KEYS, keys_in
from ....translation import N_, _
from ..tree import AgentNode
from .checks import NEEDS_FUNNEL, Checks, cut, each, needs_funnel, quoted

_KEY = re.compile(r"\w[\w.-]{0,99}")
_RESERVED_PREFIXES = ("contact.", "deal.", "secret.", "args.")


def check_template_keys(checks: Checks, root: AgentNode) -> None:
    written = [*_writes(root), *((f"{root.field}.variables.{key[:100]}", key) for key in sorted(root.agent.variables))]
    for field, key in written:
        checks.form(field, key, _KEY, N_("use up to 100 letters, digits, '_', '-' or '.', with no braces"))
        if key in BUILT_IN_KEYS or key.startswith(_RESERVED_PREFIXES):
            checks.fault(
                field,
                f"{quoted(key)} is kept for a built-in key; choose another name",
                sentence=_("Repasse already uses the name “%(name)s”. Choose another.", name=cut(key)),
            )
    supplied = dict.fromkeys([*(key for _, key in written), *BUILT_IN_KEYS, *YIELDING_KEYS])
    follow_ups = each(f"{root.field}.follow_ups", root.agent.follow_ups)
    asked = [(f"{at}.instruction", key) for at, rule in follow_ups for key in keys_in(rule.instruction)]
    for field, key in (*_reads(root), *asked):
        if key.startswith("secret."):
            checks.fault(
                field,
                f"{braced(key)} cannot be used: secrets go only in the fields of tools and MCP servers",
                sentence=_("A secret cannot go to a model. Remove %(key)s.", key=braced(key)),
            )
        elif key.startswith(FIELD_PREFIX):
            if (declared := check_field_key(checks, field, key)) and declared.agent_access == AGENT_ACCESS_NONE:
                checks.fault(
                    field,
                    f"{braced(key)} is hidden from agents; give it `agent_access: read`, or remove this",
                    sentence=_(
                        "Agents may not see %(key)s. Remove it, or change that under “Contact fields”.", key=braced(key)
                    ),
                )
        elif key not in supplied:
            why = f"no variable, output_key or built-in supplies {braced(key)}"
            checks.unknown(field, why, key, supplied, "UNKNOWN_KEY")
        elif key == "deal.stage" and not root.agent.funnel:
            checks.fault(field, f"{braced(key)} {NEEDS_FUNNEL}", "NEEDS_FUNNEL", sentence=needs_funnel())
    if keys_in(root.agent.failure_reply):
        checks.warn(
            f"{root.field}.failure_reply",
            "is no template, so the contact will see its braces",
            sentence=_("This is sent as it is, so the contact will see its braces."),
        )
    for node in root.subtree():
        if node.agent.type == AGENT_TYPE_PARALLEL:
            _check_branches(checks, node)


def check_field_key(checks: Checks, field: str, key: str) -> ContactField | None:
    """Gives the declaration of a `contact.fields.KEY`. A file that declares no field may name any."""
    name, declared = key.removeprefix(FIELD_PREFIX), {each.key: each for each in checks.file.contact_fields}
    if not name or (declared and name not in declared):
        checks.unknown(field, f"{braced(key)} is not in `contact_fields`", name, declared, "UNKNOWN_KEY")
    return declared.get(name)


def braced(key: str) -> str:
    return "{{" + key[:100] + "}}"


def _check_branches(checks: Checks, parallel: AgentNode) -> None:
    writers: dict[str, AgentNode] = {}
    for branch in parallel.children:
        for field, key in _writes(branch):
            if (first := writers.setdefault(key, branch)) is not branch:
                other = quoted(first.agent.name)
                checks.fault(
                    field,
                    f"{quoted(key)} is also written by the parallel branch {other}; give each its own",
                    sentence=_(
                        "%(agent)s runs at the same time and has the same key. Give each its own.",
                        agent=first.agent.name,
                    ),
                )
    for branch in parallel.children:
        for field, key in _reads(branch):
            if (writer := writers.get(key, branch)) is not branch:
                checks.fault(
                    field,
                    f"{braced(key)} is written by the branch {quoted(writer.agent.name)}, which runs at the same time; "
                    "read it in a later step of a sequential agent",
                    sentence=_(
                        "%(key)s comes from %(agent)s, which runs at the same time. Use it in a later step.",
                        key=braced(key),
                        agent=writer.agent.name,
                    ),
                )


def _writes(top: AgentNode) -> Iterator[tuple[str, str]]:
    return ((f"{node.field}.output_key", node.agent.output_key) for node in top.subtree() if node.agent.output_key)


def _reads(top: AgentNode) -> Iterator[tuple[str, str]]:
    for node in top.subtree():
        for name in ("instruction", "user_message_template"):
            yield from ((f"{node.field}.{name}", key) for key in keys_in(getattr(node.agent, name)))
