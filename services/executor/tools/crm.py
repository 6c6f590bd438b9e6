"""The CRM tools. They only record changes: the router applies them if the turn commits."""

from collections.abc import Callable
from functools import partial

from repasse.internal.v1.crm_pb2 import CrmChange
from repasse.internal.v1.executor_pb2 import RunRequest
from repasse.v1 import workspace_pb2 as pb
from repasse.v1.crm_pb2 import ACTOR_KIND_AGENT

from ...team import limits
from ...team.agents import CRM_TOOLS
from ...team.folding import fold
from ..models.dialogue import Json, ToolSpec
from .contact import update_tool
from .deal import move, move_spec
from .tool import Tool, ToolError, spec, text, text_argument

MAX_CHANGES = 50

_Change = Callable[[Json], CrmChange]
_OPT_OUT = spec(
    "opt_out",
    "Stops for good the follow-ups and reminders to this contact. Call it only when they ask to get no more messages, "
    'as in "pare de me mandar mensagem". Wanting to stop or cancel anything else, as in "quero parar de pagar", is not '
    "that, and nor is a goodbye or a lack of interest.",
    {},
)


def crm_tools(request: RunRequest, changes: list[CrmChange]) -> list[Tool]:
    """The agent's CRM tools, which append to `changes`."""

    async def record(read: _Change, arguments: Json) -> str:
        if len(changes) >= MAX_CHANGES:
            raise ToolError(f"At most {MAX_CHANGES} CRM changes can be made for one answer.")
        changes.append(_signed(read(arguments), request))
        return "Done."

    offered = {**_TOOLS, pb.CRM_TOOL_UPDATE_CONTACT: update_tool(request.contact_fields, request.default_region)}
    kinds = [kind for kind in CRM_TOOLS if kind in request.crm_tools and kind in offered]
    tools = [Tool(offered[kind][0], "crm", partial(record, offered[kind][1])) for kind in kinds]
    if pb.CRM_TOOL_MOVE_DEAL in request.crm_tools and request.stages:
        moving = partial(record, partial(move, request, changes))
        waits = any(stage.requires for stage in request.stage_details)
        tools.insert(0, Tool(move_spec(request.stages, request.stage_details), "crm", moving, runs_late=waits))
    return tools


def opt_out_tool(request: RunRequest, changes: list[CrmChange]) -> Tool:
    async def record(_: Json) -> str:
        if not any(change.opt_out for change in changes):
            changes.append(_signed(CrmChange(opt_out=True), request))
        return "Done. They get no more follow-ups or reminders, and are still answered when they write."

    return Tool(_OPT_OUT, "crm", record)


def _signed(change: CrmChange, request: RunRequest) -> CrmChange:
    change.actor.kind, change.actor.name = ACTOR_KIND_AGENT, request.agent
    return change


def _tag(arguments: Json) -> str:
    tag = text_argument(arguments, "tag", limits.NAME)
    if not fold(tag):
        raise ToolError("`tag` is required.")
    return tag


_TOOLS: dict[int, tuple[ToolSpec, _Change]] = {
    pb.CRM_TOOL_ADD_TAG: (
        spec("add_tag", "Puts a tag on this contact. A new tag is created.", {"tag": text("The tag's name.")}),
        lambda arguments: CrmChange(add_tag=_tag(arguments)),
    ),
    pb.CRM_TOOL_REMOVE_TAG: (
        spec("remove_tag", "Takes a tag off this contact.", {"tag": text("The tag's name.")}),
        lambda arguments: CrmChange(remove_tag=_tag(arguments)),
    ),
    pb.CRM_TOOL_ADD_NOTE: (
        spec("add_note", "Writes a note for the team. The contact does not see it.", {"text": text("The note.")}),
        lambda arguments: CrmChange(add_note=text_argument(arguments, "text", limits.NOTE)),
    ),
}
