"""Deals in stages that a file no longer has, and moving them to stages that it has."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import NamedTuple

from starlette.exceptions import HTTPException

from repasse.v1.crm_pb2 import CountDealsRequest
from repasse.v1.sales_pb2 import MoveStageDealsRequest
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime import errors
from ...translation import ngettext
from ..endpoints import RequestContext
from .renaming import dropped_stages
from .workers import in_a_worker


class Stranded(NamedTuple):
    funnel: str
    stage: str
    deals: int
    successor: tuple[str, str] | None
    """The funnel and the stage that it has become."""

    def move_to(self, funnel: str, stage: str) -> str:
        """What a form sends to ask for that."""
        return json.dumps([self.funnel, self.stage, funnel, stage])


async def stranded_in(context: RequestContext, old: WorkspaceFile, new: WorkspaceFile) -> list[Stranded]:
    """`old` is the file under which the deals came to their stages."""
    dropped = await in_a_worker(context.workspace, dropped_stages, old, new) if old.funnels != new.funnels else {}
    counts = {funnel: await _count(context, funnel) for funnel in {funnel for funnel, _stage in dropped}}
    return [
        Stranded(funnel, stage, counts[funnel][stage], successor)
        for (funnel, stage), successor in dropped.items()
        if counts[funnel].get(stage)
    ]


async def _count(context: RequestContext, funnel: str) -> Mapping[str, int]:
    """The CRM learns of a funnel with its first deal. If it is away, a team can still be published."""
    try:
        return (await context.api.crm.CountDeals(CountDealsRequest(workspace=context.workspace, funnel=funnel))).deals
    except (errors.NotFound, errors.Unavailable):
        return {}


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
