"""The campaigns that there are, how far each has got, and stopping one."""

from starlette.responses import Response

from repasse.v1 import campaigns_pb2 as pb

from ...translation import _
from ..endpoints import RequestContext, get, post
from ..formats import now_in
from ..rendering import url
from ..sales import Money
from .wording import why_left_out, why_stopped, with_blanks

_PAGE_SIZE = 20


async def show_all(context: RequestContext) -> Response:
    request = pb.ListCampaignsRequest(
        workspace=context.workspace, page_size=_PAGE_SIZE, page_token=context.text("page")
    )
    found = await context.api.router.ListCampaigns(request) if context.outline.agents else pb.ListCampaignsResponse()
    return context.page("campaigns/list.html", found=found, now=now_in(context.outline).timestamp())


async def show(context: RequestContext) -> Response:
    request = pb.GetCampaignRequest(
        workspace=context.workspace, id=context.text("campaign"), progress_only=not context.wants("results")
    )
    campaign = (await context.api.router.GetCampaign(request)).campaign
    now, money = now_in(context.outline).timestamp(), Money(context.outline)
    return context.page(
        "campaigns/campaign.html",
        campaign=campaign,
        now=now,
        money=money,
        text=with_blanks(campaign.template, context.outline),
        why_left_out=why_left_out,
        why_stopped=why_stopped,
    )


async def stop(context: RequestContext) -> Response:
    request = pb.StopCampaignRequest(workspace=context.workspace, id=context.text("campaign"))
    campaign = (await context.api.router.StopCampaign(request)).campaign
    finished = campaign.state == pb.CAMPAIGN_STATE_FINISHED
    return context.done(
        _("It had already finished.") if finished else _("Campaign stopped"), url("campaigns", campaign.id)
    )


ROUTES = [get("/campaigns", show_all), get("/campaigns/{campaign}", show), post("/campaigns/{campaign}/stop", stop)]
