"""The CRM tools. They only record changes: the router applies them if the turn commits."""

from collections.abc import Callable

from repasse.internal.v1.crm_pb2 import CrmChange
from repasse.internal.v1.executor_pb2 import RunRequest
from repasse.v1.crm_pb2 import ACTOR_KIND_AGENT

from ...team import limits, tools
from ...team.fields import template_values
from ...team.folding import fold
from ..models.dialogue import Json, ToolSpec
from .contact import update_tool
from .deal import DealMoves
from .tool import Tool, ToolError, spec, text, text_argument

MAX_CHANGES = 50

_Change = Callable[[Json], CrmChange]
_ON_A_CLOSED_DEAL = (
    "Saved. The deal is closed, and keeps any value that it had. If this is for a new deal, open that with move_deal."
)
_OPT_OUT = spec(
    tools.OPT_OUT,
    'Ends follow-ups and reminders for good. Only if asked for no more messages ("pare de me mandar mensagem"): '
    'not for stopping anything else ("quero parar de pagar"), goodbyes or disinterest.',
    {},
)


def crm_tool(name: str, request: RunRequest, changes: list[CrmChange], deal: DealMoves) -> Tool:
    """It appends to `changes`."""
    moves = name == tools.MOVE_DEAL.name
    described, read = (deal.spec(), None) if moves else _TOOLS.get(name) or update_tool(request)
    per_deal = {field.key for field in request.contact_fields if field.per_deal}

    async def record(arguments: Json) -> str:
        if len(changes) >= MAX_CHANGES:
            raise ToolError(f"At most {MAX_CHANGES} CRM changes can be made for one answer.")
        change, told = (read(arguments), "Done.") if read else deal.move(changes, arguments)
        changes.append(_signed(change, request))
        # The run's later HTTP calls take what was just saved.
        request.tool_values.update(template_values(change.update_contact))
        return _ON_A_CLOSED_DEAL if deal.was_closed_before and per_deal & change.update_contact.fields.keys() else told

    waits = bool(request.reminders) or any(stage.requires for stage in request.stage_details)
    return Tool(described, record, runs_late=moves and waits)


def opt_out_tool(request: RunRequest, changes: list[CrmChange]) -> Tool:
    async def record(_: Json) -> str:
        if not any(change.opt_out for change in changes):
            changes.append(_signed(CrmChange(opt_out=True), request))
        return "Done. They get no more follow-ups or reminders, and are still answered when they write."

    return Tool(_OPT_OUT, record)


def _signed(change: CrmChange, request: RunRequest) -> CrmChange:
    change.actor.kind, change.actor.name = ACTOR_KIND_AGENT, request.agent
    return change


def _tag(arguments: Json) -> str:
    tag = text_argument(arguments, "tag", limits.NAME)
    if not fold(tag):
        raise ToolError("`tag` is required.")
    return tag


_TOOLS: dict[str, tuple[ToolSpec, _Change]] = {
    tools.ADD_TAG.name: (
        spec(tools.ADD_TAG, "Gives the contact any tag.", {"tag": text()}),
        lambda arguments: CrmChange(add_tag=_tag(arguments)),
    ),
    tools.REMOVE_TAG.name: (
        spec(tools.REMOVE_TAG, "Untags the contact.", {"tag": text()}),
        lambda arguments: CrmChange(remove_tag=_tag(arguments)),
    ),
    tools.ADD_NOTE.name: (
        spec(tools.ADD_NOTE, "A private note for the team.", {"text": text()}),
        lambda arguments: CrmChange(add_note=text_argument(arguments, "text", limits.NOTE)),
    ),
}


CRM_TOOLS = {*_TOOLS, tools.MOVE_DEAL.name, tools.UPDATE_CONTACT.name}
