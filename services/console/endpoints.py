"""A request's way to its handler: the session, the CSRF check, the client of the API, and the page that answers."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import quote, urlencode, urlsplit, urlunsplit

from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from repasse.v1.config_pb2 import (
    Draft,
    GetCallerResponse,
    GetDraftRequest,
    GetVersionRequest,
    GetWorkspaceRequest,
    Version,
)
from repasse.v1.roles_pb2 import ROLE_OWNER
from repasse.v1.router_pb2 import CountQueueRequest, CountQueueResponse
from repasse.v1.workspace_pb2 import WorkspaceFile

from ..client import Client
from ..runtime import errors
from ..translation import speaking
from .areas import Area
from .languages import language_for
from .problems import explain, explain_status
from .rendering import TEMPLATES, url
from .roles import may_call
from .sessions import Session

LANGUAGE_COOKIE = "repasse_language"
MAX_BODY_BYTES = 32 * 1024 * 1024
_MAX_FIELDS = 20_000
_MAX_FILES = 100
_COUNT_SECONDS = 2.0
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "media-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}
_STATUSES = {
    errors.InvalidArgument: HTTPStatus.BAD_REQUEST,
    errors.Unauthenticated: HTTPStatus.UNAUTHORIZED,
    errors.PermissionDenied: HTTPStatus.FORBIDDEN,
    errors.NotFound: HTTPStatus.NOT_FOUND,
    errors.Aborted: HTTPStatus.CONFLICT,
    errors.AlreadyExists: HTTPStatus.CONFLICT,
    errors.FailedPrecondition: HTTPStatus.CONFLICT,
    errors.ResourceExhausted: HTTPStatus.TOO_MANY_REQUESTS,
    errors.Unavailable: HTTPStatus.SERVICE_UNAVAILABLE,
    errors.DeadlineExceeded: HTTPStatus.SERVICE_UNAVAILABLE,
}


class Undo(NamedTuple):
    """The form that a toast's button posts."""

    path: str
    fields: Mapping[str, object]


@dataclass
class RequestContext:
    """What a handler and its templates know of one HTTP request. `api` calls as who signed in."""

    request: Request
    session: Session
    language: str
    form: FormData = field(default_factory=FormData)
    closing: AsyncExitStack = field(default_factory=AsyncExitStack)
    caller: GetCallerResponse = field(default_factory=GetCallerResponse)
    outline: WorkspaceFile = field(default_factory=WorkspaceFile)
    """What every role may know of the current version, such as its time zone and its funnels."""
    queue: CountQueueResponse = field(default_factory=CountQueueResponse)

    @classmethod
    def of(cls, request: Request) -> "RequestContext":
        language = language_for(request.cookies.get(LANGUAGE_COOKIE, ""), request.headers.get("accept-language", ""))
        return cls(request, request.app.state.sessions.read(request), language)

    @property
    def workspace(self) -> str:
        return self.session.workspace

    @property
    def person(self) -> str:
        """The name that signs what they do. An owner's key may be shared, so its user can give their own."""
        return (self.session.person if self.caller.role >= ROLE_OWNER else "") or self.caller.name

    @property
    def area(self) -> Area | None:
        found: Area | None = self.request.app.state.area_of.get(self.request.scope.get("endpoint"))
        return found

    @property
    def in_place(self) -> bool:
        """Whether an open page asks, which stays as it is if the answer is a refusal."""
        return "hx-request" in self.request.headers

    @property
    def here(self) -> str:
        """This page's address, to come back to."""
        query = urlencode([(name, value) for name, value in self.request.query_params.multi_items() if value])
        return url(*self.request.url.path[1:].split("/")) + (f"?{query}" if query else "")

    @property
    def on_show(self) -> str:
        """As `here`, but the answer to a form stands in for the page that held the form."""
        if self.request.method != "POST":
            return self.here
        return urlunsplit(("", "", *urlsplit(self.request.headers.get("referer", "/"))[2:]))

    @cached_property
    def api(self) -> Client:
        return self.client_with(self.session.key)

    def client_with(self, key: str) -> Client:
        keyless: Client = self.request.app.state.keyless_client
        return keyless.with_key(key)

    def can(self, rpc: str) -> bool:
        return may_call(self.caller.role, rpc)

    def wants(self, *regions: str) -> bool:
        """False if only other live regions than these are asked for, so that a handler can spare its calls."""
        asked = self.request.headers.get("x-regions", "").split()
        return not asked or any(region in asked for region in regions)

    def text(self, name: str) -> str:
        """A value from the path, the form or the query."""
        value = self.request.path_params.get(name, self.form.get(name, self.request.query_params.get(name)))
        return value.replace("\r\n", "\n") if isinstance(value, str) else ""

    def number(self, name: str) -> int:
        if not re.fullmatch("[0-9]{0,9}", self.text(name)):
            raise HTTPException(HTTPStatus.NOT_FOUND)
        return int(self.text(name) or 0)

    async def identify(self) -> None:
        self.caller = await self.request.app.state.callers.get((self.session.key, self.workspace))

    async def read_outline(self) -> None:
        self.outline = (await self.api.config.GetWorkspace(GetWorkspaceRequest(workspace=self.workspace))).outline

    async def count_queue(self, seconds: float | None = None) -> None:
        self.queue = await self.api.router.CountQueue(CountQueueRequest(workspace=self.workspace), timeout=seconds)

    async def count_for_the_top_bar(self, seconds: float = _COUNT_SECONDS) -> None:
        """A page does without the count: the editor works without the router. One that answers a form must ask."""
        with suppress(errors.RepasseError):
            await self.count_queue(seconds)

    async def team(self) -> WorkspaceFile:
        """The current version's file, or its outline for a role that may not read it."""
        return (await self.version()).file if self.can("GetVersion") else self.outline

    async def draft(self) -> Draft:
        return (await self.api.config.GetDraft(GetDraftRequest(workspace=self.workspace))).draft

    async def version(self, number: int = 0) -> Version:
        """By default the current one, which is empty until something is published."""
        try:
            return (
                await self.api.config.GetVersion(GetVersionRequest(workspace=self.workspace, version=number))
            ).version
        except errors.RepasseError as error:
            if number or error.reason != "NOT_PUBLISHED":
                raise
            return Version()

    def render(self, template: str, **values: object) -> str:
        always = {"context": self, "can": self.can, "language": self.language, "problem": ""}
        return TEMPLATES.get_template(template).render(always | values)

    def page(self, template: str, error: errors.RepasseError | None = None, **values: object) -> Response:
        """A page, with what went wrong at its top."""
        if error is None:
            return HTMLResponse(self.render(template, **values))
        return HTMLResponse(self.render(template, problem=explain(error), **values), _status_of(error))

    def go_back(self, default: str = "/") -> Response:
        """Goes to the form's `next`, which must be a path of the console."""
        return go(self.text("next") if re.fullmatch(r"/(?![/\\])[!-~]*", self.text("next")) else default)

    def done(self, toast: str, default: str = "/", undo: Undo | None = None) -> Response:
        """As `go_back`, and an open page shows the toast."""
        location = self.go_back(default).headers["location"]
        body = self.render("toast.html", toast=toast, undo=undo)
        return HTMLResponse(body, HTTPStatus.SEE_OTHER, {"location": location})


def go(path: str) -> Response:
    return RedirectResponse(path, HTTPStatus.SEE_OTHER)


def download(content: bytes, name: str) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return Response(content, headers={"content-disposition": disposition}, media_type="application/octet-stream")


async def refuse(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    context = RequestContext.of(request)
    with speaking(context.language):
        if context.session.key and not context.in_place:
            with suppress(errors.RepasseError):
                await context.identify()
        response = _refusal(context, explain_status(error.status_code), error.status_code)
    response.headers.update(_HEADERS)
    return response


def _refusal(context: RequestContext, problem: str, status: int) -> Response:
    if context.in_place:
        # The header tells it from a proxy's own words.
        return PlainTextResponse(problem, status, {"x-problem": "true"})
    return HTMLResponse(context.render("error.html", problem=problem), status)


def _status_of(error: errors.RepasseError) -> HTTPStatus:
    return _STATUSES.get(type(error), HTTPStatus.INTERNAL_SERVER_ERROR)


Handler = Callable[[RequestContext], Awaitable[Response]]
Redraw = Callable[[RequestContext, errors.RepasseError], Awaitable[Response]]


@dataclass(eq=False)
class _Endpoint:
    """An ASGI application, so that the form's uploads stay open while a response streams."""

    handler: Handler
    public: bool
    redraw: Redraw | None = None
    of_workspace: bool = True
    """False for the operator's pages, which need a key but work before there is any workspace."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        context = RequestContext.of(Request(scope, receive))
        async with context.closing:
            context.closing.enter_context(speaking(context.language))
            response = await self._answer(context)
            response.headers.update(_HEADERS)
            if context.in_place and context.request.method == "POST" and "location" in response.headers:
                # The script follows it, and so knows that the action was done even if the next page fails.
                response.status_code = HTTPStatus.OK
            await response(scope, receive, send)

    async def _answer(self, context: RequestContext) -> Response:
        request = context.request
        # Another tab may have signed in to another workspace.
        same_workspace = request.headers.get("x-workspace", context.workspace) == context.workspace
        if not (self.public or (context.session.key and same_workspace)):
            return _to_sign_in(context)
        if self.of_workspace and not (self.public or context.workspace):
            return go("/workspaces")
        if request.method == "POST":
            files = 0 if self.public else _MAX_FILES
            form = request.form(max_files=files, max_fields=_MAX_FIELDS, max_part_size=MAX_BODY_BYTES)
            context.form = await context.closing.enter_async_context(form)
            if not context.session.accepts(str(context.form.get("csrf"))):
                raise HTTPException(HTTPStatus.FORBIDDEN)
        try:
            return await self._handle(context)
        except errors.Unauthenticated:
            return _to_sign_in(context)
        except errors.RepasseError as error:
            return _refusal(context, explain(error), _status_of(error))

    async def _handle(self, context: RequestContext) -> Response:
        if self.of_workspace and not self.public:
            counting = [context.count_for_the_top_bar()] if context.request.method == "GET" and context.wants() else []
            await asyncio.gather(context.identify(), context.read_outline(), *counting)
        try:
            return await self.handler(context)
        except errors.RepasseError as error:
            if self.redraw is None or context.in_place:
                raise
            return await self.redraw(context, error)


def _to_sign_in(context: RequestContext) -> Response:
    if context.in_place:
        return Response(status_code=HTTPStatus.UNAUTHORIZED)
    return go(url("sign-in", next=context.request.method == "GET" and context.here != "/" and context.here))


def get(path: str, handler: Handler, *, public: bool = False, of_workspace: bool = True) -> Route:
    return Route(path, _Endpoint(handler, public, None, of_workspace), methods=["GET"], name=handler.__name__)


def post(
    path: str, handler: Handler, *, public: bool = False, redraw: Redraw | None = None, of_workspace: bool = True
) -> Route:
    """`redraw` draws the form again, with the error, if a post that loads a whole page is refused."""
    return Route(path, _Endpoint(handler, public, redraw, of_workspace), methods=["POST"], name=handler.__name__)
