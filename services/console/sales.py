"""What the contacts, the board and the reports share: the funnels and tags on offer, and the form of CSV."""

from repasse.v1.crm_pb2 import CountDealsRequest, ListFunnelsRequest, ListTagsRequest
from repasse.v1.workspace_pb2 import Funnel

from ..team.stages import funnel_named
from ..translation import PORTUGUESE, language
from .endpoints import RequestContext

_MAX_TAGS = 500


async def funnels_in_use(context: RequestContext) -> list[Funnel]:
    """The published ones, and then those that a version dropped with deals still in them."""
    if not (context.outline.agents or context.outline.funnels):
        return []
    published, dropped = [], []
    for funnel in (await context.api.crm.ListFunnels(ListFunnelsRequest(workspace=context.workspace))).funnels:
        if funnel_named(context.outline, funnel.name):
            published.append(funnel)
        elif (
            await context.api.crm.CountDeals(CountDealsRequest(workspace=context.workspace, funnel=funnel.name))
        ).deals:
            dropped.append(funnel)
    return published + dropped


async def tags_in_use(context: RequestContext) -> list[str]:
    """The first by name, and the one that the page is filtered by."""
    request = ListTagsRequest(workspace=context.workspace, page_size=_MAX_TAGS)
    tags = (await context.api.crm.ListTags(request)).tags
    return [tag for tag in dict.fromkeys([*tags, context.text("tag")]) if tag]


def csv_separator() -> str:
    """The one that a spreadsheet in the reader's language expects."""
    return ";" if language() == PORTUGUESE else ","
