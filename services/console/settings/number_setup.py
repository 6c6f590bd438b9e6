"""A WhatsApp number's way from the draft to its first answer: making it live, and what to paste at Meta."""

import asyncio
import re
import secrets

from starlette.responses import Response

from repasse.v1 import config_pb2 as pb
from repasse.v1.workspace_pb2 import Connection, WorkspaceFile

from ...runtime import errors
from ...team.templates import PLACEHOLDER
from ...translation import _
from ..endpoints import RequestContext, get, go, post
from ..rendering import url
from ..sessions import LIFETIME_SECONDS, set_cookie
from .connections import standing
from .secrets import secrets_of, stamp_of

_COOKIE = "repasse_verify_token"


async def show(context: RequestContext, error: errors.RepasseError | None = None) -> Response:
    draft, live = await asyncio.gather(context.draft(), context.version())
    connection = _connection(context, live.file, draft.file)
    is_live, secret = connection in live.file.connections, _secret_in(connection.whatsapp.verify_token)
    stamp, (made, _colon, token) = (
        await _stamp(context, secret),
        context.request.cookies.get(_COOKIE, "").partition(":"),
    )
    return context.page(
        "settings/number_setup.html",
        error,
        connection=connection,
        is_live=is_live,
        etag=draft.etag if _adds_only(connection.name, draft, live) else "",
        token=(token if stamp and stamp == made else "") if secret else connection.whatsapp.verify_token,
        stamp=stamp,
        may_renew=_is_its_own(secret, connection, draft.file, live.file),
        secret_in=_secret_in,
        **await standing(context, is_live=is_live),
    )


async def make_live(context: RequestContext) -> Response:
    draft, name = await context.draft(), context.text("connection")
    is_live = any(one.name == name for one in context.outline.connections)
    if not (is_live or (draft.etag == context.text("etag") and await publish_alone(context, draft, name))):
        why = _("Someone changed the draft meanwhile, so nothing was published.")
        return await show(context, errors.Aborted(why, reason="DRAFT_CHANGED"))
    return go(_page_of(name))


async def publish_alone(context: RequestContext, draft: pb.Draft, name: str) -> bool:
    """Publishes the draft, unless that would publish anything besides this new connection."""
    if is_alone := _adds_only(name, draft, await context.version()):
        comment = _("Connected %(name)s", name=name)
        request = pb.PublishRequest(workspace=context.workspace, draft_etag=draft.etag, comment=comment)
        await context.api.config.Publish(request)
    return is_alone


async def renew_token(context: RequestContext) -> Response:
    draft, live = await asyncio.gather(context.draft(), context.version())
    connection = _connection(context, live.file, draft.file)
    name, token = _secret_in(connection.whatsapp.verify_token), secrets.token_hex(16)
    if not _is_its_own(name, connection, draft.file, live.file) or context.text("stamp") != await _stamp(context, name):
        why = _("The token was changed meanwhile, so no new one was made.")
        return await show(context, errors.Aborted(why, reason="TOKEN_CHANGED"))
    request = pb.SetSecretRequest(workspace=context.workspace, name=name, value=token)
    return showing_token(context, connection.name, (await context.api.config.SetSecret(request)).secret, token)


def showing_token(context: RequestContext, connection: str, secret: pb.Secret, token: str) -> Response:
    """No secret can be read back, so the browser that made this one keeps it, and sees it for as long as it holds."""
    response = go(_page_of(connection))
    set_cookie(context.request, response, _COOKIE, f"{stamp_of(secret)}:{token}", LIFETIME_SECONDS)
    return response


def _page_of(connection: str) -> str:
    return url("settings", "connections", connection, "setup")


def _connection(context: RequestContext, *files: WorkspaceFile) -> Connection:
    for connection in (one for file in files for one in file.connections):
        if connection.name == context.text("connection") and connection.HasField("whatsapp"):
            return connection
    raise errors.NotFound("there is no such connection", reason="CONNECTION_NOT_FOUND")


def _adds_only(name: str, draft: pb.Draft, live: pb.Version) -> bool:
    rest = WorkspaceFile()
    rest.CopyFrom(draft.file)
    del rest.connections[:]
    rest.connections.extend(one for one in draft.file.connections if one.name != name)
    return bool(live.number) and rest == live.file != draft.file


def _secret_in(token: str) -> str:
    """Empty if the token is written out."""
    return found[1].removeprefix("secret.") if (found := PLACEHOLDER.search(token)) else ""


def _is_its_own(secret: str, connection: Connection, *files: WorkspaceFile) -> bool:
    """Whether the secret is all of the verify token, and nothing else would change with it."""
    mention = re.compile(rf"secret\.{re.escape(secret)}\b")
    for file in files:
        own = [one.whatsapp.verify_token for one in file.connections if one.name == connection.name]
        if len(mention.findall(str(file))) > len(mention.findall(" ".join(own))):
            return False
    return bool(PLACEHOLDER.fullmatch(connection.whatsapp.verify_token))


async def _stamp(context: RequestContext, name: str) -> str:
    """Empty if the secret is not set."""
    return stamp_of(secret) if (secret := (await secrets_of(context)).get(name)) else ""


_PATH = "/settings/connections/{connection}"
ROUTES = [get(f"{_PATH}/setup", show), post(f"{_PATH}/publish", make_live), post(f"{_PATH}/token", renew_token)]
