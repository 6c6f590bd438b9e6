"""What the top bar needs: the first page and the queue's count."""

from starlette.responses import Response

from .endpoints import RequestContext, get, go


async def home(context: RequestContext) -> Response:
    return go("/team" if context.can("GetDraft") and not context.queue.waiting else "/inbox")


async def queue(context: RequestContext) -> Response:
    await context.count_queue()
    return context.page("queue.html")


ROUTES = [get("/", home), get("/queue", queue)]
