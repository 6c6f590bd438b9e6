"""Signing in and out, and choosing a language."""

import re
from http import HTTPStatus

from starlette.responses import PlainTextResponse, Response

from repasse.v1.config_pb2 import GetWorkspaceRequest, ListWorkspacesRequest

from ..runtime import errors
from ..runtime.auth import workspace_of
from ..team import limits
from .endpoints import LANGUAGE_COOKIE, RequestContext, get, go, post
from .languages import language_for
from .sessions import COOKIE, Session, set_cookie

_YEAR_SECONDS = 365 * 24 * 3600


async def show(context: RequestContext, error: errors.RepasseError | None = None) -> Response:
    response = context.page("sign_in.html", error)
    # Writing a signed-in session again would put off its expiry.
    if not context.session.key:
        context.request.app.state.sessions.write(context.session, context.request, response)
    return response


async def sign_in(context: RequestContext) -> Response:
    key = context.text("key").strip()
    workspace = workspace_of(key) or context.text("workspace").strip().lower() or context.text("again")
    try:
        # The key travels in a header and in the cookie.
        if not re.fullmatch("[ -~]{1,1000}", key):
            raise errors.Unauthenticated("")
        config = context.client_with(key).config
        if workspace:
            await config.GetWorkspace(GetWorkspaceRequest(workspace=workspace))
        else:
            # Only the operator's key names no workspace, and there may be none yet.
            await config.ListWorkspaces(ListWorkspacesRequest(page_size=1))
    except errors.Unauthenticated:
        return await show(context, errors.Unauthenticated("", reason="KEY_INVALID"))
    except errors.RepasseError as error:
        return await show(context, error)
    if not context.text("again"):
        response = context.go_back()
    else:
        # The form is in a dialog, over a page that goes on as it was if it is of this workspace.
        same = context.text("again") == workspace
        response = Response(None, HTTPStatus.NO_CONTENT, {"hx-trigger": "signed-in"} if same else {"hx-redirect": "/"})
    session = Session(key, workspace, context.text("person").strip()[: limits.NAME])
    context.request.app.state.sessions.write(session, context.request, response)
    return response


async def token(context: RequestContext) -> Response:
    """The CSRF token for a page that has been open a while, if its form can still be taken."""
    if context.text("workspace") != context.workspace:
        return go("/sign-in")
    await context.api.config.GetWorkspace(GetWorkspaceRequest(workspace=context.workspace))
    return PlainTextResponse(context.session.csrf)


async def sign_out(context: RequestContext) -> Response:
    response = go("/sign-in?signed_out=1")
    response.delete_cookie(COOKIE)
    return response


async def choose_language(context: RequestContext) -> Response:
    response = context.go_back()
    set_cookie(context.request, response, LANGUAGE_COOKIE, language_for(context.text("language"), ""), _YEAR_SECONDS)
    return response


ROUTES = [
    get("/sign-in", show, public=True),
    post("/sign-in", sign_in, public=True),
    get("/token", token),
    post("/sign-out", sign_out, public=True),
    post("/language", choose_language, public=True),
]
