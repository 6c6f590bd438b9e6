"""Faults and warnings, each placed at its part, tab and field."""

from dataclasses import dataclass

from repasse.v1.config_pb2 import Finding, ReviewFileRequest, ReviewFileResponse
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...translation import _, language
from ..endpoints import RequestContext
from ..enums import enum_name
from .forms import Slot, slot_for
from .parts import Part, part_holding, parts_of
from .wording import LABELS, label


@dataclass(frozen=True)
class Placed:
    level: str
    """`fault` or `warning`."""
    message: str
    language: str
    part: Part
    slot: Slot | None

    @property
    def url(self) -> str:
        return f"{self.part.url(self.slot.tab)}#{self.slot.id}" if self.slot else self.part.url()


async def review(context: RequestContext, file: WorkspaceFile) -> tuple[ReviewFileResponse, list[Placed]]:
    request = ReviewFileRequest(workspace=context.workspace, file=file, language_code=context.language)
    response = await context.api.config.ReviewFile(request)
    parts, placed = parts_of(file), []
    for level, findings in (("fault", response.faults), ("warning", response.warnings)):
        for finding in findings:
            part = part_holding(parts, finding.field)
            placed.append(Placed(level, *_worded(finding), part, slot_for(part, finding.field)))
    return response, placed


def _worded(finding: Finding) -> tuple[str, str]:
    """The catalogue's words for its reason, or else the service's own. Comes with their language."""
    key = f"enum.{enum_name(finding, 'reason')}"
    if key not in LABELS:
        return finding.message[:1].upper() + finding.message[1:], "en"
    nearest = " " + _("Did you mean “%(nearest)s”?", **finding.details) if finding.details.get("nearest") else ""
    return label(key, **finding.details) + nearest, language()
