"""Moving one deal, undoing that, and emptying a stage into another."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import unquote

from starlette.responses import Response

from repasse.v1.crm_pb2 import Deal, MoveDealRequest, UndoDealMoveRequest
from repasse.v1.router_pb2 import CancelFollowUpRequest, ListConversationsRequest, ScheduledFollowUp
from repasse.v1.sales_pb2 import MoveStageDealsRequest
from repasse.v1.workspace_pb2 import STAGE_KIND_LOST, Funnel

from ...runtime import errors
from ...team.folding import canonical, fold
from ...team.reminders import is_reminder
from ...team.stages import funnel_named
from ...translation import _, ngettext
from .. import formats
from ..endpoints import RequestContext, Undo, get, go, post
from ..people import contacts_by_id
from ..rendering import url
from .pages import show

_OF_A_MOVE = "deal", "contact", "funnel", "stage", "from_stage", "next"


async def move(context: RequestContext) -> Response:
    """With `deal`, that very deal. With only `contact`, theirs, or a new one if none is open."""
    request = MoveDealRequest(
        workspace=context.workspace,
        deal_id=context.text("deal"),
        contact_id=context.text("contact"),
        funnel=context.text("funnel"),
        stage=context.text("stage"),
        from_stage=context.text("from_stage"),
        request_id=context.text("request_id"),
        author=context.person,
    )
    if fold(request.stage) == fold(request.from_stage):
        return context.done(_("Nothing was moved. Choose another stage."), "/funnel")
    if (reminders := await _reminders_at_stake(context)) and context.text("reminders") not in ("keep", "cancel"):
        return go(url("funnel", "reminders", **{name: context.text(name) for name in _OF_A_MOVE}))
    request.keep_reminders = context.text("reminders") == "keep"
    async with _saying_where_it_is(context):
        deal = (await context.api.crm.MoveDeal(request)).deal
    for conversation_id, reminder in () if request.keep_reminders else reminders:
        await context.api.router.CancelFollowUp(
            CancelFollowUpRequest(workspace=context.workspace, conversation_id=conversation_id, id=reminder.id)
        )
    back = {"deal": deal.id, "contact": deal.contact_id, "from_stage": deal.stage, "next": context.text("next")}
    undo = Undo("/funnel/undo", back) if request.deal_id and request.from_stage else None
    return context.done(
        _("%(name)s is now in %(stage)s", name=await _name(context, deal), stage=deal.stage), "/funnel", undo
    )


async def ask_about_reminders(context: RequestContext) -> Response:
    move_fields = {name: context.text(name) for name in _OF_A_MOVE}
    reminders = [reminder for _id, reminder in await _reminders_at_stake(context)]
    return context.page("board/reminders.html", move=move_fields, reminders=reminders)


async def undo_move(context: RequestContext) -> Response:
    request = UndoDealMoveRequest(
        workspace=context.workspace,
        deal_id=context.text("deal"),
        from_stage=context.text("from_stage"),
        request_id=context.text("request_id"),
        author=context.person,
    )
    async with _saying_where_it_is(context):
        deal = (await context.api.crm.UndoDealMove(request)).deal
    return context.done(
        _("%(name)s is back in %(stage)s", name=await _name(context, deal), stage=deal.stage), "/funnel"
    )


@asynccontextmanager
async def _saying_where_it_is(context: RequestContext) -> AsyncIterator[None]:
    """Rewords the refusal of a deal that someone else moved first."""
    try:
        yield
    except errors.RepasseError as error:
        if error.reason != "STAGE_CHANGED" or not (contact_id := context.text("contact")):
            raise
        deals = (await contacts_by_id(context, [contact_id]))[contact_id].deals
        stage = next((deal.stage for deal in deals if deal.id == context.text("deal")), None)
        if stage in (None, context.text("from_stage")):
            raise
        problem = _("The deal was not moved: someone moved it first, and it is now in %(stage)s.", stage=stage)
        raise errors.Aborted(problem, reason="CHANGED_MEANWHILE") from error


async def _name(context: RequestContext, deal: Deal) -> str:
    contact = (await contacts_by_id(context, [deal.contact_id]))[deal.contact_id]
    return contact.name or formats.phone("".join(contact.addresses[:1]), context.outline)


async def _reminders_at_stake(context: RequestContext) -> list[tuple[str, ScheduledFollowUp]]:
    """If the move loses the deal: the contact's, each after its conversation's id."""
    funnel = funnel_named(context.outline, context.text("funnel")) or Funnel()
    lost = (stage.name for stage in (*funnel.stages, *funnel.vocabulary) if stage.kind == STAGE_KIND_LOST)
    if not (context.text("contact") and canonical(context.text("stage"), list(lost))):
        return []
    request = ListConversationsRequest(workspace=context.workspace, contact_ids=[context.text("contact")])
    conversations = (await context.api.router.ListConversations(request)).conversations
    return [(each.id, one) for each in conversations for one in each.scheduled_follow_ups if is_reminder(one)]


async def empty(context: RequestContext) -> Response:
    """`to` is a funnel and its stage, as the segments of a path."""
    to_funnel, _slash, stage = context.text("to").removeprefix("/").partition("/")
    request = MoveStageDealsRequest(
        workspace=context.workspace,
        funnel=context.text("funnel"),
        from_stage=context.text("from_stage"),
        to_funnel=unquote(to_funnel),
        stage=unquote(stage),
        author=context.person,
    )
    done = await context.api.crm.MoveStageDeals(request)
    said = ngettext(
        "%(num)s deal moved to %(stage)s.", "%(num)s deals moved to %(stage)s.", done.moved, stage=request.stage
    )
    if done.left:
        said += " " + ngettext(
            "%(num)s stayed, because its contact has an open deal there.",
            "%(num)s stayed, because their contacts have open deals there.",
            done.left,
        )
    return context.done(said, "/funnel")


ROUTES = [
    post("/funnel", move, redraw=show),
    get("/funnel/reminders", ask_about_reminders),
    post("/funnel/undo", undo_move, redraw=show),
    post("/funnel/empty", empty),
]
