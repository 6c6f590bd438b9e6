"""From an audience and a template, through a dry run, to a campaign."""

from starlette.responses import Response

from repasse.v1.campaigns_pb2 import Campaign, GetCampaignRequest

from ...runtime import errors
from ...team.message_templates import templates_of
from ...team.stages import funnel_named, stage_names
from ...translation import _
from ..endpoints import RequestContext, get, post
from ..formats import day, now_in
from ..rendering import url
from ..sales import tags_in_use
from .choices import DAYS, MAX_PER_DAY, request_of
from .wording import why_left_out, why_nobody, with_blanks


async def choose(context: RequestContext, error: errors.RepasseError | None = None) -> Response:
    file, chosen = (await context.version()).file, context.request.query_params
    funnel = funnel_named(file, context.text("funnel"))
    # A link may name only a stage. One that names only a tag means everyone who has it.
    if "funnel" not in chosen and ("stage" in chosen or "tag" not in chosen):
        funnel = next((one for one in file.funnels if context.text("stage") in ("", *stage_names(one))), None)
    return context.page(
        "campaigns/new.html",
        error,
        file=file,
        funnel=funnel,
        chosen=chosen,
        tags=list(dict.fromkeys([*filter(None, chosen.getlist("tag")), *await tags_in_use(context)])),
        templates=[(connection, template) for connection in file.connections for template in templates_of(connection)],
        with_blanks=with_blanks,
        days=DAYS,
        max_per_day=MAX_PER_DAY,
    )


async def preview(context: RequestContext, error: errors.RepasseError | None = None) -> Response:
    try:
        request = request_of(context)
        request.dry_run = True
        found = await context.api.router.CreateCampaign(request)
    except (errors.InvalidArgument, errors.FailedPrecondition, errors.NotFound) as refusal:
        return await choose(context, _in_words(refusal))
    return context.page(
        "campaigns/preview.html",
        error,
        found=found,
        name=context.text("name") or await _free_name(context, found.campaign),
        is_later=request.HasField("start_time"),
        why_left_out=why_left_out,
    )


async def _free_name(context: RequestContext, campaign: Campaign) -> str:
    stem = f"{campaign.template.name[:150]} {day(campaign.start_time, now_in(context.outline))}"
    request, number = GetCampaignRequest(workspace=context.workspace, id=stem, progress_only=True), 1
    while True:
        try:
            await context.api.router.GetCampaign(request)
        except errors.NotFound:
            return request.id
        number += 1
        request.id = f"{stem} ({number})"


async def start(context: RequestContext) -> Response:
    """The etag makes sure that what starts is what the person previewed."""
    try:
        request = request_of(context)
        request.name, request.request_id = context.text("name").strip(), context.text("request_id")
        request.etag = context.text("etag") or "none"
        if not request.name:
            raise errors.InvalidArgument(_("Give the campaign a name."), reason="NO_NAME")
        campaign = (await context.api.router.CreateCampaign(request)).campaign
    except (errors.Aborted, errors.AlreadyExists, errors.InvalidArgument, errors.FailedPrecondition) as refusal:
        return await preview(context, _in_words(refusal))
    return context.done(_("Campaign started"), url("campaigns", campaign.id))


def _in_words(error: errors.RepasseError) -> errors.RepasseError:
    match error.reason:
        case "EMPTY_AUDIENCE":
            why = why_nobody(error.message)
        case "TEMPLATE_UNUSABLE":
            why = _("This template has no text yet. Add it in the editor, and publish.")
        case "CONNECTION_REQUIRED":
            why = _("There is no such connection. It may have been removed.")
        case "CAMPAIGN_EXISTS":
            why = _("A campaign already has this name, so no other was started. To send another, change the name.")
        case "ETAG_MISMATCH":
            why = _("The audience or the template changed meanwhile, so nothing was sent. This is how it stands now.")
        case _:
            return error
    return type(error)(why, reason="CAMPAIGN_REFUSED")


ROUTES = [get("/campaigns/new", choose), get("/campaigns/preview", preview), post("/campaigns/preview", start)]
