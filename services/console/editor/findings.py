"""Faults and warnings, each placed at its part, tab and field."""

from dataclasses import dataclass

from repasse.v1.config_pb2 import FINDING_REASON_STRANDS_DEALS, ReviewFileRequest, ReviewFileResponse
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...team.rows import ids_in, without_ids
from ..endpoints import RequestContext
from .parts import parts_of
from .paths import by_ids
from .places import Place


@dataclass(frozen=True)
class Placed(Place):
    level: str
    """`fault` or `warning`."""
    message: str


async def review(context: RequestContext, file: WorkspaceFile) -> tuple[ReviewFileResponse, list[Placed]]:
    """Stranded deals are not among those placed: they are mended while publishing, not in a field."""
    request = ReviewFileRequest(workspace=context.workspace, file=without_ids(file), language_code=context.language)
    response = await context.api.config.ReviewFile(request)
    parts, ids, placed = parts_of(file), ids_in(file), []
    for level, findings in (("fault", response.faults), ("warning", response.warnings)):
        for finding in findings:
            if finding.reason != FINDING_REASON_STRANDS_DEALS:
                place = Place.of(parts, by_ids(finding.field, ids))
                placed.append(Placed(place.part, place.slot, level, finding.sentence or finding.message))
    return response, placed
