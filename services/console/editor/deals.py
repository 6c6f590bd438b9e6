"""Deals in stages that a file no longer has, and moving them to stages that it has."""

import json
from http import HTTPStatus
from typing import NamedTuple

from starlette.exceptions import HTTPException

from repasse.v1.config_pb2 import FINDING_REASON_STRANDS_DEALS, ReviewFileResponse
from repasse.v1.sales_pb2 import MoveStageDealsRequest
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...translation import ngettext
from ..endpoints import RequestContext
from .renaming import renamed_stages
from .workers import in_a_worker


class Stranded(NamedTuple):
    funnel: str
    stage: str
    deals: int
    successor: tuple[str, str] | None
    """The funnel and the stage that it seems to have become."""

    def move_to(self, funnel: str, stage: str) -> str:
        """What a form sends to ask for that."""
        return json.dumps([self.funnel, self.stage, funnel, stage])


async def stranded_in(
    context: RequestContext, review: ReviewFileResponse, old: WorkspaceFile, new: WorkspaceFile
) -> list[Stranded]:
    """`review` is of `new`, and `old` is the file under which the deals came to their stages."""
    found = [warning.details for warning in review.warnings if warning.reason == FINDING_REASON_STRANDS_DEALS]
    places = [(details["funnel"], details["stage"]) for details in found]
    renamed = await in_a_worker(context.workspace, renamed_stages, old, new, places) if found else []
    return [
        Stranded(*place, int(details["count"]), successor)
        for details, (place, successor) in zip(found, renamed, strict=True)
    ]


def moves_in(context: RequestContext) -> list[MoveStageDealsRequest]:
    try:
        chosen = [json.loads(str(text)) for text in context.form.getlist("move") if text]
        return [
            MoveStageDealsRequest(
                workspace=context.workspace,
                author=context.person,
                funnel=funnel,
                from_stage=from_stage,
                to_funnel=to_funnel,
                stage=stage,
            )
            for funnel, from_stage, to_funnel, stage in chosen
        ]
    except (ValueError, TypeError, RecursionError):
        raise HTTPException(HTTPStatus.BAD_REQUEST) from None


async def move(context: RequestContext, moves: list[MoveStageDealsRequest]) -> list[str]:
    """Says what became of them."""
    answers = [await context.api.crm.MoveStageDeals(request) for request in moves]
    moved, left, told = sum(answer.moved for answer in answers), sum(answer.left for answer in answers), []
    if moved:
        told.append(ngettext("%(num)s deal was moved.", "%(num)s deals were moved.", moved))
    if left:
        told.append(
            ngettext(
                "%(num)s deal stayed, as its contact already has an open one there.",
                "%(num)s deals stayed, as their contacts already have open ones there.",
                left,
            )
        )
    return told
