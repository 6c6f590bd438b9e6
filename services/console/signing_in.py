"""Signing in and out, and choosing a language."""

import re

from starlette.responses import PlainTextResponse, Response

from repasse.v1.config_pb2 import GetWorkspaceRequest

from ..runtime import errors
from ..runtime.auth import workspace_of
from ..runtime.workspaces import SLUG
from ..team import limits
from .languages import language_for
from .sessions import COOKIE, Session, set_cookie
from .visits import LANGUAGE_COOKIE, Visit, get, go, post

_YEAR_SECONDS = 365 * 24 * 3600


async def show(visit: Visit, error: errors.RepasseError | None = None) -> Response:
    response = visit.page("sign_in.html", error)
    # Writing a signed-in session again would put off its expiry.
    if not visit.session.key:
        visit.request.app.state.sessions.write(visit.session, visit.request, response)
    return response


async def sign_in(visit: Visit) -> Response:
    key = visit.text("key").strip()
    workspace = workspace_of(key) or visit.text("workspace").strip().lower()
    try:
        # The key travels in a header and in the cookie.
        if not re.fullmatch("[ -~]{1,1000}", key):
            raise errors.Unauthenticated("")
        if not SLUG.fullmatch(workspace):
            raise errors.InvalidArgument(visit.t("sign_in.needs_workspace"), reason="NO_WORKSPACE")
        await visit.client_with(key).config.GetWorkspace(GetWorkspaceRequest(workspace=workspace))
    except errors.Unauthenticated:
        return await show(visit, errors.Unauthenticated(visit.t("sign_in.refused")))
    except errors.RepasseError as error:
        return await show(visit, error)
    response = visit.go_back()
    session = Session(key, workspace, visit.text("person").strip()[: limits.NAME])
    visit.request.app.state.sessions.write(session, visit.request, response)
    return response


async def token(visit: Visit) -> Response:
    """The CSRF token for a page that has been open a while, if its form can still be taken."""
    if visit.text("workspace") != visit.workspace:
        return go("/sign-in")
    await visit.api.config.GetWorkspace(GetWorkspaceRequest(workspace=visit.workspace))
    return PlainTextResponse(visit.session.csrf)


async def sign_out(visit: Visit) -> Response:
    response = go("/sign-in")
    response.delete_cookie(COOKIE)
    return response


async def choose_language(visit: Visit) -> Response:
    response = visit.go_back()
    set_cookie(visit.request, response, LANGUAGE_COOKIE, language_for(visit.text("language"), "").code, _YEAR_SECONDS)
    return response


ROUTES = [
    get("/sign-in", show, public=True),
    post("/sign-in", sign_in, public=True),
    get("/token", token),
    post("/sign-out", sign_out),
    post("/language", choose_language, public=True),
]
