"""Faults and warnings, each placed at its part, tab and field."""

from dataclasses import dataclass

from repasse.v1.config_pb2 import ReviewFileRequest, ReviewFileResponse
from repasse.v1.workspace_pb2 import WorkspaceFile

from ..endpoints import RequestContext
from .forms import Slot, slot_for
from .parts import Part, part_holding, parts_of


@dataclass(frozen=True)
class Placed:
    level: str
    """`fault` or `warning`."""
    message: str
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
            # A service of an earlier release has only the message.
            placed.append(Placed(level, finding.sentence or finding.message, part, slot_for(part, finding.field)))
    return response, placed
