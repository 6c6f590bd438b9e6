"""The funnel board: deals by stage, who answers in each stage, and moving a deal."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from starlette.responses import Response

from repasse.v1 import crm_pb2 as pb
from repasse.v1.workspace_pb2 import Agent, Funnel, Stage, WorkspaceFile

from ...runtime import errors
from ...team import agents
from ...team.folding import fold
from ...team.stages import owner_of
from ...translation import _
from ..endpoints import RequestContext, get, post
from ..people import contacts_by_id

_DEALS_IN_A_COLUMN = 20
_DEALS_ON_A_PAGE = 100


class Column(NamedTuple):
    stage: Stage
    owners: list[Agent]
    total: int
    deals: Sequence[pb.Deal]
    next_page: str


async def show(context: RequestContext, error: errors.RepasseError | None = None) -> Response:
    """Every stage with its latest deals, or with `only`, one stage page by page."""
    request = pb.ListFunnelsRequest(workspace=context.workspace)
    team = await context.team()
    funnels = (await context.api.crm.ListFunnels(request)).funnels if team.funnels else ()
    funnel = min(funnels, key=lambda funnel: fold(funnel.name) != fold(context.text("funnel")), default=None)
    only = next((stage for stage in funnel.stages if stage.name == context.text("only")), None) if funnel else None
    columns = await _columns(context, team, funnel, only) if funnel else []
    people = await contacts_by_id(context, (deal.contact_id for column in columns for deal in column.deals))
    return context.page(
        "board/board.html", error, funnels=funnels, funnel=funnel, only=only, columns=columns, people=people
    )


async def move(context: RequestContext) -> Response:
    request = pb.MoveDealRequest(
        workspace=context.workspace,
        contact_id=context.text("contact"),
        funnel=context.text("funnel"),
        stage=context.text("stage"),
        from_stage=context.text("from_stage"),
        request_id=context.text("request_id"),
        author=context.person,
    )
    await context.api.crm.MoveDeal(request)
    return context.done(_("Deal moved"), "/funnel")


async def _columns(context: RequestContext, file: WorkspaceFile, funnel: Funnel, only: Stage | None) -> list[Column]:
    totals = (
        await context.api.crm.CountDeals(pb.CountDealsRequest(workspace=context.workspace, funnel=funnel.name))
    ).deals
    roots = [root for root in file.agents if fold(root.funnel) == fold(funnel.name)]

    async def column(stage: Stage) -> Column:
        request = pb.ListDealsRequest(
            workspace=context.workspace,
            funnel=funnel.name,
            stage=stage.name,
            page_size=_DEALS_ON_A_PAGE if only else _DEALS_IN_A_COLUMN,
            page_token=context.text("page") if only else "",
        )
        page = await context.api.crm.ListDeals(request) if totals[stage.name] else pb.ListDealsResponse()
        owners = [_owner(root, stage.name) for root in roots]
        return Column(stage, owners, totals[stage.name], page.deals, page.next_page_token)

    return await asyncio.gather(*map(column, [only] if only else funnel.stages))


def _owner(agent: Agent, stage: str) -> Agent:
    """The deepest agent that the stage alone decides."""
    if not agents.is_llm(agent):
        return agent
    child = owner_of(stage, ((child, child.act_when.stages) for child in agent.sub_agents))
    if child is None and agents.is_routing_only(agent) and not agents.offered_children(agent):
        child = agents.child_named(agent, agent.routing_only.fallback)
    return _owner(child, stage) if child else agent


ROUTES = [get("/funnel", show), post("/funnel", move, redraw=show)]
