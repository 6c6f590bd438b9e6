"""The funnel board: deals by stage, and who answers in each stage."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from starlette.responses import Response

from repasse.v1 import crm_pb2 as pb
from repasse.v1.workspace_pb2 import Agent, Funnel, Stage

from ...runtime import errors
from ...team import agents
from ...team.folding import canonical, fold
from ...team.stages import funnel_named, owner_of, stage_names
from ..endpoints import RequestContext, get
from ..people import contacts_by_id
from ..sales import Money, funnels_in_use, tags_in_use

_DEALS_AT_FIRST = 20
_DEALS_MORE = 40
_DEALS_ON_A_PAGE = 100
_MAX_FOUND = 500


class Column(NamedTuple):
    stage: Stage
    owners: list[Agent]
    is_stranded: bool
    """Whether the current version lacks the stage."""
    total: int
    value_cents: int
    deals: Sequence[pb.Deal]
    next_page: str

    @property
    def longer(self) -> int:
        """How many to show on demand. 0 once the column is so long that it goes on in pages of its own."""
        return len(self.deals) + _DEALS_MORE if len(self.deals) < _DEALS_ON_A_PAGE else 0


async def show(context: RequestContext, error: errors.RepasseError | None = None) -> Response:
    """Every stage with its latest deals, or with `only`, one stage page by page."""
    team, funnels, tags, found = await asyncio.gather(
        context.team(), funnels_in_use(context), tags_in_use(context), _search(context)
    )
    funnel = min(funnels, key=lambda funnel: fold(funnel.name) != fold(context.text("funnel")), default=None)
    only = next((stage for stage in funnel.stages if stage.name == context.text("only")), None) if funnel else None
    columns = await _columns(context, team.agents, funnel, only, found) if funnel else []
    people = await contacts_by_id(context, (deal.contact_id for column in columns for deal in column.deals))
    return context.page(
        "board/board.html",
        error,
        funnels=funnels,
        funnel=funnel,
        only=only,
        columns=columns,
        people=people,
        tags=tags,
        money=Money(context.outline),
        cut_at=_MAX_FOUND if found and found.next_page_token else 0,
    )


async def _search(context: RequestContext) -> pb.ListContactsResponse | None:
    if not (query := context.text("q").strip()):
        return None
    request = pb.ListContactsRequest(
        workspace=context.workspace, query=query, tag=context.text("tag"), page_size=_MAX_FOUND
    )
    return await context.api.crm.ListContacts(request)


async def _columns(
    context: RequestContext,
    roots: Sequence[Agent],
    funnel: Funnel,
    only: Stage | None,
    found: pb.ListContactsResponse | None,
) -> list[Column]:
    workspace, tag = context.workspace, context.text("tag")
    published = stage_names(funnel_named(context.outline, funnel.name))
    matches = [deal for each in (found.contacts if found else ()) for deal in each.deals if deal.funnel == funnel.name]
    matches.sort(key=lambda deal: deal.move_time.ToMicroseconds(), reverse=True)
    counted = await context.api.crm.CountDeals(pb.CountDealsRequest(workspace=workspace, funnel=funnel.name, tag=tag))

    async def column(stage: Stage) -> Column:
        owners = [_owner(root, stage.name) for root in roots if fold(root.funnel) == fold(funnel.name)]
        is_stranded = canonical(stage.name, published) is None
        size = min(context.number(f"show.{stage.name}") or _DEALS_AT_FIRST, _DEALS_ON_A_PAGE)
        if found is not None:
            deals = [deal for deal in matches if deal.stage == stage.name]
            value = sum(deal.value_cents for deal in deals)
            return Column(stage, owners, is_stranded, len(deals), value, deals if only else deals[:size], "")
        request = pb.ListDealsRequest(
            workspace=workspace, funnel=funnel.name, stage=stage.name, tag=tag, page_size=size
        )
        if only:
            request.page_size, request.page_token = _DEALS_ON_A_PAGE, context.text("page")
        total, value = counted.deals[stage.name], counted.value_cents[stage.name]
        page = await context.api.crm.ListDeals(request) if total else pb.ListDealsResponse()
        return Column(stage, owners, is_stranded, total, value, page.deals, page.next_page_token)

    columns = await asyncio.gather(*map(column, [only] if only else funnel.stages))
    return [column for column in columns if column.total or not column.is_stranded]


def _owner(agent: Agent, stage: str) -> Agent:
    """The deepest agent that the stage alone decides."""
    if not agents.is_llm(agent):
        return agent
    child = owner_of(stage, ((child, child.act_when.stages) for child in agent.sub_agents))
    if child is None and agents.is_routing_only(agent) and not agents.offered_children(agent):
        child = agents.child_named(agent, agent.routing_only.fallback)
    return _owner(child, stage) if child else agent


ROUTES = [get("/funnel", show)]
