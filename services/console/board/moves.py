"""Moving one deal, undoing that, and emptying a stage into another."""

from urllib.parse import unquote

from starlette.responses import Response

from repasse.v1.crm_pb2 import MoveDealRequest
from repasse.v1.sales_pb2 import MoveStageDealsRequest

from ...team.folding import fold
from ...translation import _, ngettext
from .. import formats
from ..endpoints import RequestContext, Undo, post
from ..people import contacts_by_id
from .pages import show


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
    deal = (await context.api.crm.MoveDeal(request)).deal
    contact = (await contacts_by_id(context, [deal.contact_id]))[deal.contact_id]
    name = contact.name or formats.phone("".join(contact.addresses[:1]), context.outline)
    if context.text("undoing"):
        return context.done(_("%(name)s is back in %(stage)s", name=name, stage=deal.stage), "/funnel")
    back = {"deal": deal.id, "from_stage": deal.stage, "stage": request.from_stage, "next": context.text("next")}
    undo = Undo("/funnel", back | {"undoing": "true"}) if request.deal_id and request.from_stage else None
    return context.done(_("%(name)s is now in %(stage)s", name=name, stage=deal.stage), "/funnel", undo)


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


ROUTES = [post("/funnel", move, redraw=show), post("/funnel/empty", empty)]
