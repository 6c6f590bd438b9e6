"""`move_deal`: what each stage means, and what must be filled before an agent moves a deal there."""

from collections.abc import Sequence

from repasse.internal.v1.crm_pb2 import CrmChange
from repasse.internal.v1.executor_pb2 import RunRequest
from repasse.v1 import workspace_pb2 as pb

from ...team import limits, tools
from ...team.fields import filled_by
from ...team.folding import canonical
from ..models.dialogue import Json, ToolSpec
from .contact import may_write
from .tool import ToolError, spec, text

_KINDS = {pb.STAGE_KIND_WON: "Closes it as won.", pb.STAGE_KIND_LOST: "Closes it as lost."}


def move_spec(names: Sequence[str], stages: Sequence[pb.Stage]) -> ToolSpec:
    """A stage with nothing to explain is named only among the argument's values."""
    lines = ["Moves the deal."]
    for stage in stages:
        requires = f"Requires saved: {', '.join(stage.requires)}." if stage.requires else ""
        meaning = " ".join(stage.description.split())
        if facts := [*filter(None, [meaning and meaning.rstrip(".") + ".", _KINDS.get(stage.kind), requires])]:
            lines.append(f"- {stage.name}: {' '.join(facts)}")
    return spec(tools.MOVE_DEAL, "\n".join(lines), {"stage": text(enum=list(names))})


def move(request: RunRequest, earlier: Sequence[CrmChange], arguments: Json) -> CrmChange:
    asked = arguments.get("stage")
    if not isinstance(asked, str) or not (name := canonical(asked[: 2 * limits.NAME], request.stages)):
        raise ToolError(f"`stage` must be one of: {', '.join(request.stages)}.")
    filled = set(request.filled).union(*(filled_by(change.update_contact) for change in earlier))
    required = [key for stage in request.stage_details if stage.name == name for key in stage.requires]
    if missing := [key for key in required if key not in filled]:
        raise ToolError(f"The deal did not move: {name} requires {', '.join(missing)}.", _mend(request, missing))
    return CrmChange(move_deal=name)


def _mend(request: RunRequest, missing: list[str]) -> str:
    writable = {"name", "email", *(field.key for field in request.contact_fields if may_write(field))}
    if locked := [
        key for key in missing if key not in writable or tools.UPDATE_CONTACT.name not in request.built_in_tools
    ]:
        return f"You cannot fill {', '.join(locked)}, so leave the deal where it is."
    return "Ask the contact for what you lack, save it with update_contact, and then move the deal."
