"""The CRM tools. They only record changes: the router applies them if the turn commits."""

from collections.abc import Callable
from functools import partial

from repasse.internal.v1.crm_pb2 import CrmChange
from repasse.internal.v1.executor_pb2 import RunRequest
from repasse.v1 import workspace_pb2 as pb
from repasse.v1.crm_pb2 import ACTOR_KIND_AGENT, Contact

from ...team import limits
from ...team.folding import canonical, fold
from ..memo import memo
from ..models.dialogue import Json, ToolSpec
from ..text import as_text
from .tool import Tool, ToolError, spec, text, text_argument

MOST_CHANGES = 50

_Change = Callable[[Json], CrmChange]


def crm_tools(request: RunRequest, changes: list[CrmChange]) -> list[Tool]:
    """The agent's CRM tools, which append to `changes`."""

    async def record(read: _Change, arguments: Json) -> str:
        if len(changes) >= MOST_CHANGES:
            raise ToolError(f"At most {MOST_CHANGES} CRM changes can be made for one answer.")
        change = read(arguments)
        change.actor.kind, change.actor.name = ACTOR_KIND_AGENT, request.agent
        changes.append(change)
        return "Done."

    offered = _offered(tuple(request.crm_tools), tuple(request.stages))
    return [Tool(tool, "crm", partial(record, read)) for tool, read in offered]


@memo
def _offered(kinds: tuple[int, ...], stages: tuple[str, ...]) -> list[tuple[ToolSpec, _Change]]:
    offered = [tool for kind, tool in _TOOLS.items() if kind in kinds]
    if pb.CRM_TOOL_MOVE_DEAL in kinds and stages:
        stage = text("The stage's name.", enum=list(stages))
        move = spec("move_deal", "Moves this contact's deal to another stage of the funnel.", {"stage": stage})
        offered.insert(0, (move, partial(_move, stages)))
    return offered


def _move(stages: tuple[str, ...], arguments: Json) -> CrmChange:
    asked = arguments.get("stage")
    if not isinstance(asked, str) or not (stage := canonical(asked[: 2 * limits.NAME], stages)):
        raise ToolError(f"`stage` must be one of: {', '.join(stages)}.")
    return CrmChange(move_deal=stage)


def _tag(arguments: Json) -> str:
    tag = text_argument(arguments, "tag", limits.NAME)
    if not fold(tag):
        raise ToolError("`tag` is required.")
    return tag


def _update(arguments: Json) -> CrmChange:
    if unknown := arguments.keys() - {"name", "email", "fields"}:
        raise ToolError("The arguments are `name`, `email` and `fields`.", f"Put {min(unknown):.200} in `fields`.")
    contact = Contact(
        name=text_argument(arguments, "name", limits.NAME, required=False),
        email=text_argument(arguments, "email", limits.EMAIL, required=False),
    )
    fields = arguments.get("fields") or {}
    if not isinstance(fields, dict) or len(fields) > limits.CONTACT_FIELDS:
        raise ToolError(f"`fields` must be an object with at most {limits.CONTACT_FIELDS} keys.")
    for key, value in fields.items():
        if not 0 < len(key.strip()) <= limits.NAME:
            raise ToolError(f"A key of `fields` must have 1 to {limits.NAME} characters.")
        if value is not None and (written := as_text(value).strip()):
            contact.fields[key.strip()] = text_argument({key: written}, key, limits.CONTACT_FIELD_VALUE)
    if not contact.ByteSize():
        raise ToolError("Give at least one of `name`, `email` and `fields`.")
    return CrmChange(update_contact=contact)


_TOOLS: dict[int, tuple[ToolSpec, _Change]] = {
    pb.CRM_TOOL_ADD_TAG: (
        spec("add_tag", "Puts a tag on this contact. A new tag is created.", {"tag": text("The tag's name.")}),
        lambda arguments: CrmChange(add_tag=_tag(arguments)),
    ),
    pb.CRM_TOOL_REMOVE_TAG: (
        spec("remove_tag", "Takes a tag off this contact.", {"tag": text("The tag's name.")}),
        lambda arguments: CrmChange(remove_tag=_tag(arguments)),
    ),
    pb.CRM_TOOL_UPDATE_CONTACT: (
        spec(
            "update_contact",
            "Saves what you learned about this contact. Send only what changes.",
            {},
            {
                "name": text("Their name."),
                "email": text("Their email address."),
                "fields": {
                    "type": "object",
                    "description": "Any other facts, each under a short key.",
                    "additionalProperties": {"type": "string"},
                },
            },
        ),
        _update,
    ),
    pb.CRM_TOOL_ADD_NOTE: (
        spec("add_note", "Writes a note for the team. The contact does not see it.", {"text": text("The note.")}),
        lambda arguments: CrmChange(add_note=text_argument(arguments, "text", limits.NOTE)),
    ),
}
