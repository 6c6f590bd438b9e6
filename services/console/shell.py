"""What the top bar needs: the first page, the queue's count, and the operator's choice of workspace."""

from starlette.responses import Response

from repasse.v1.config_pb2 import GetWorkspaceRequest, ListWorkspacesRequest

from .endpoints import RequestContext, get, go, post
from .sessions import Session

_WORKSPACES_ON_A_PAGE = 200


async def home(context: RequestContext) -> Response:
    return go("/team" if context.can("GetDraft") else "/inbox")


async def queue(context: RequestContext) -> Response:
    await context.count_queue()
    return context.page("queue.html")


async def workspaces(context: RequestContext) -> Response:
    request = ListWorkspacesRequest(page_size=_WORKSPACES_ON_A_PAGE, page_token=context.text("page"))
    return context.page("workspaces.html", listing=await context.api.config.ListWorkspaces(request))


async def switch(context: RequestContext) -> Response:
    return await enter(context, context.text("workspace"))


async def enter(context: RequestContext, workspace: str, path: str = "/") -> Response:
    """The session gets a new token, so that a form left open in another tab cannot act on this workspace."""
    await context.api.config.GetWorkspace(GetWorkspaceRequest(workspace=workspace))
    response, session = go(path), Session(context.session.key, workspace, context.session.person)
    context.request.app.state.sessions.write(session, context.request, response)
    return response


ROUTES = [get("/", home), get("/queue", queue), get("/workspaces", workspaces), post("/workspaces", switch)]
