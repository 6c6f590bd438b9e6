"""The operator's page: choosing a workspace, and creating one, empty or from an example."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.responses import Response

from repasse.v1 import config_pb2 as pb
from repasse.v1.roles_pb2 import ROLE_OPERATOR

from ..client.files import load_file
from ..client.files.examples import example_path
from ..runtime import errors
from ..runtime.workspaces import SLUG
from ..team import limits
from ..team.folding import words
from ..translation import N_, _
from .endpoints import RequestContext, get, go, post
from .sessions import Session

_ON_A_PAGE = 200
_EXAMPLES = {
    "serafim": (N_("A law office that sells by stages"), N_("One agent qualifies each lead, and another closes.")),
    "pacheco": (N_("A law office with specialists"), N_("Six agents under one name, chosen by the subject.")),
}


async def show(context: RequestContext, error: errors.RepasseError | None = None) -> Response:
    request = pb.ListWorkspacesRequest(page_size=_ON_A_PAGE, page_token=context.text("page"))
    listing = await context.api.config.ListWorkspaces(request)
    context.caller = pb.GetCallerResponse(role=ROLE_OPERATOR)
    return context.page("workspaces.html", error, listing=listing, examples=_EXAMPLES)


async def switch(context: RequestContext) -> Response:
    workspace = context.text("workspace")
    await context.api.config.GetWorkspace(pb.GetWorkspaceRequest(workspace=workspace))
    return _enter(context, workspace, "/")


async def create(context: RequestContext) -> Response:
    workspace, example = context.text("name").strip().lower(), context.text("example")
    if example and example not in _EXAMPLES:
        raise HTTPException(400)
    if not (SLUG.fullmatch(workspace) or SLUG.fullmatch(workspace := "-".join(words(workspace[: limits.NAME])))):
        why = _("Use up to 63 letters from A to Z, or digits.")
        raise errors.InvalidArgument(why, reason="NOT_A_NAME")
    await context.api.config.CreateWorkspace(pb.CreateWorkspaceRequest(workspace=workspace))
    if not example:
        return _enter(context, workspace, "/team")
    file = (await asyncio.to_thread(load_file, example_path(example))).file
    file.workspace = workspace
    await context.api.config.Publish(pb.PublishRequest(workspace=workspace, file=file))
    return _enter(context, workspace, "/playground")


def _enter(context: RequestContext, workspace: str, path: str) -> Response:
    """The session gets a new token, so that a form left open in another tab cannot act on this workspace."""
    response, session = go(path), Session(context.session.key, workspace, context.session.person)
    context.request.app.state.sessions.write(session, context.request, response)
    return response


ROUTES = [
    get("/workspaces", show, of_workspace=False),
    post("/workspaces", switch, of_workspace=False),
    get("/workspaces/new", show, of_workspace=False),
    post("/workspaces/new", create, of_workspace=False, redraw=show),
]
