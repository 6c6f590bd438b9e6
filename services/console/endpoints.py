"""A request's way to its handler: the session, the CSRF check, the client of the API, and the page that answers."""

import re
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import cached_property
from http import HTTPStatus
from urllib.parse import quote

from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from repasse.v1.config_pb2 import Draft, GetDraftRequest, GetVersionRequest, Version

from ..client import Client
from ..runtime import errors
from ..translation import speaking
from .languages import language_for
from .problems import explain, explain_status
from .rendering import TEMPLATES, url
from .sessions import Session

LANGUAGE_COOKIE = "repasse_language"
MOST_BODY_BYTES = 32 * 1024 * 1024
_MOST_FIELDS = 20_000
_MOST_FILES = 100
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
}


@dataclass
class RequestContext:
    """What a handler and its templates know of one HTTP request. `api` calls as who signed in."""

    request: Request
    session: Session
    language: str
    form: FormData = field(default_factory=FormData)
    closing: AsyncExitStack = field(default_factory=AsyncExitStack)

    @classmethod
    def of(cls, request: Request) -> "RequestContext":
        language = language_for(request.cookies.get(LANGUAGE_COOKIE, ""), request.headers.get("accept-language", ""))
        return cls(request, request.app.state.sessions.read(request), language)

    @property
    def workspace(self) -> str:
        return self.session.workspace

    @property
    def here(self) -> str:
        """This page's address, to come back to."""
        return url(*self.request.url.path[1:].split("/"), **{**self.request.query_params, "done": ""})

    @cached_property
    def api(self) -> Client:
        return self.client_with(self.session.key)

    def client_with(self, key: str) -> Client:
        keyless: Client = self.request.app.state.keyless_client
        return keyless.with_key(key)

    def text(self, name: str) -> str:
        """A value from the path, the form or the query."""
        value = self.request.path_params.get(name, self.form.get(name, self.request.query_params.get(name)))
        return value.replace("\r\n", "\n") if isinstance(value, str) else ""

    def number(self, name: str) -> int:
        if not re.fullmatch("[0-9]{0,9}", self.text(name)):
            raise HTTPException(HTTPStatus.NOT_FOUND)
        return int(self.text(name) or 0)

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
        return TEMPLATES.get_template(template).render(
            {"context": self, "language": self.language, "problem": ""} | values
        )

    def page(self, template: str, error: errors.RepasseError | None = None, **values: object) -> Response:
        """A page, with what went wrong at its top."""
        if error is None:
            return HTMLResponse(self.render(template, **values))
        status = _STATUSES.get(type(error), HTTPStatus.SERVICE_UNAVAILABLE)
        return HTMLResponse(self.render(template, problem=explain(error), **values), status)

    def go_back(self, default: str = "/") -> Response:
        """Goes to the form's `next`, which must be a path of the console."""
        return go(self.text("next") if re.fullmatch(r"/(?![/\\])[!-~]*", self.text("next")) else default)


def go(path: str) -> Response:
    return RedirectResponse(path, HTTPStatus.SEE_OTHER)


def download(content: bytes, name: str) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return Response(content, headers={"content-disposition": disposition}, media_type="application/octet-stream")


async def refuse(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    context = RequestContext.of(request)
    with speaking(context.language):
        problem = explain_status(error.status_code, error.detail)
        return HTMLResponse(context.render("error.html", problem=problem), error.status_code, _HEADERS)


Handler = Callable[[RequestContext], Awaitable[Response]]


@dataclass
class _Endpoint:
    """An ASGI application, so that the form's uploads stay open while a response streams."""

    handler: Handler
    public: bool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        context = RequestContext.of(Request(scope, receive))
        async with context.closing:
            context.closing.enter_context(speaking(context.language))
            response = await self._answer(context)
            response.headers.update(_HEADERS)
            await response(scope, receive, send)

    async def _answer(self, context: RequestContext) -> Response:
        request = context.request
        if not (self.public or context.session.key):
            return _to_sign_in(context)
        if request.method == "POST":
            files = 0 if self.public else _MOST_FILES
            form = request.form(max_files=files, max_fields=_MOST_FIELDS, max_part_size=MOST_BODY_BYTES)
            context.form = await context.closing.enter_async_context(form)
            if not context.session.accepts(str(context.form.get("csrf"))):
                raise HTTPException(HTTPStatus.FORBIDDEN)
        try:
            return await self.handler(context)
        except errors.Unauthenticated:
            return _to_sign_in(context)
        except errors.RepasseError as error:
            return context.page("error.html", error)


def _to_sign_in(context: RequestContext) -> Response:
    return go(url("sign-in", next=context.request.method == "GET" and context.here != "/" and context.here))


def get(path: str, handler: Handler, *, public: bool = False) -> Route:
    return Route(path, _Endpoint(handler, public), methods=["GET"], name=handler.__name__)


def post(path: str, handler: Handler, *, public: bool = False) -> Route:
    return Route(path, _Endpoint(handler, public), methods=["POST"], name=handler.__name__)
