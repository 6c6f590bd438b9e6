"""A WhatsApp number's way from the draft to its first answer: making it live, and what to paste at Meta."""

import asyncio
import re
import secrets
from collections.abc import Container

from starlette.exceptions import HTTPException
from starlette.responses import Response

from repasse.v1 import config_pb2 as pb
from repasse.v1.workspace_pb2 import Connection, WorkspaceFile

from ...runtime import errors
from ...team.agents import find_root
from ...team.templates import PLACEHOLDER
from ...translation import _
from ..endpoints import RequestContext, get, go, post
from ..rendering import url
from ..scripted import where_scripted
from ..sessions import LIFETIME_SECONDS, set_cookie
from .connections import standing
from .secrets import secrets_of, stamp_of

PASTED = "access_token", "app_secret"
_TOKEN = re.compile(r"[!-z|~]{1,4000}")
_TOKEN_REFUSED = re.compile(r"WhatsApp error (0|190):")
_COOKIE = "repasse_verify_token"


async def show(context: RequestContext, error: errors.RepasseError | None = None) -> Response:
    draft, live, stored = await asyncio.gather(context.draft(), context.version(), secrets_of(context))
    connection = _connection(context, live.file, draft.file)
    is_live, secret = connection in live.file.connections, _secret_in(connection.whatsapp.verify_token)
    stamp, file = stamp_of(stored[secret]) if secret in stored else "", live.file if is_live else draft.file
    made, _colon, token = context.request.cookies.get(_COOKIE, "").partition(":")
    return context.page(
        "settings/number_setup.html",
        error,
        connection=connection,
        is_live=is_live,
        etag=draft.etag if _adds_only(connection.name, draft, live) else "",
        token=(token if stamp and stamp == made else "") if secret else connection.whatsapp.verify_token,
        stamp=stamp,
        may_renew=_is_its_own(secret, connection, draft.file, live.file),
        pasted={field: stored.get(_secret_in(getattr(connection.whatsapp, field))) for field in PASTED},
        stamp_of=stamp_of,
        refuses_token=_TOKEN_REFUSED.search,
        scripted=where_scripted(file, find_root(file, connection.agent)),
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


async def replace_secret(context: RequestContext) -> Response:
    if (field := context.text("field")) not in PASTED:
        raise HTTPException(400)
    live, stored = await asyncio.gather(context.version(), secrets_of(context))
    connection, value = _connection(context, live.file), context.text("value").strip()
    if fault := fault_of_pasted(value, stored):
        raise errors.InvalidArgument(fault, reason="FIELDS_REFUSED")
    secret = stored.get(_secret_in(getattr(connection.whatsapp, field)))
    if secret is None or context.text("stamp") != stamp_of(secret):
        raise errors.Aborted("the secret has changed", reason="VALUE_CHANGED")
    await context.api.config.SetSecret(pb.SetSecretRequest(workspace=context.workspace, name=secret.name, value=value))
    return context.done(_("Secret saved"), _page_of(connection.name))


def fault_of_pasted(value: str, secret_names: Container[str]) -> str:
    if _TOKEN.fullmatch(value) and value.removeprefix("secret.") not in secret_names:
        return ""
    return _("Paste the value itself, as Meta shows it: no spaces, and not the name of a secret.")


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
ROUTES = [
    get(f"{_PATH}/setup", show),
    post(f"{_PATH}/publish", make_live),
    post(f"{_PATH}/token", renew_token),
    post(f"{_PATH}/secret", replace_secret),
]
