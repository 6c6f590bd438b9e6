"""The workspace's people. Each is a key with a name and a role, and the key is shown only as it is made."""

import time
from dataclasses import replace

from starlette.exceptions import HTTPException
from starlette.responses import Response

from repasse.v1 import config_pb2 as pb
from repasse.v1.roles_pb2 import ROLE_ATTENDANT, ROLE_BUILDER, ROLE_OWNER

from ...client import pages
from ...runtime import errors
from ...runtime.times import duration
from ...team.folding import fold
from ...translation import _
from ..endpoints import RequestContext, get, post
from ..signing_in import sign_out

_PATH = "/settings/people"
_ROLES = {"attendant": ROLE_ATTENDANT, "builder": ROLE_BUILDER, "owner": ROLE_OWNER}
_COUNT_SECONDS = 1
_OWN_GRACE_SECONDS = 600
"""If the answer with one's own new key were lost, nothing else would let them in to make another."""


async def show(
    context: RequestContext, made: pb.CreateApiKeyResponse | pb.RotateApiKeyResponse | None = None
) -> Response:
    keys, now = await _keys(context), time.time()
    if made:
        await context.count_for_the_top_bar(_COUNT_SECONDS)
    ended = {key.id for key in keys if key.HasField("revoke_time") and key.revoke_time.seconds <= now}
    working = sorted((key for key in keys if key.id not in ended), key=lambda key: (-key.role, fold(key.name)))
    return context.page(
        "settings/people.html",
        working=working,
        revoked=[key for key in reversed(keys) if key.id in ended],
        owners=[key.id for key in keys if key.role == ROLE_OWNER and not key.HasField("revoke_time")],
        made=made,
    )


async def add(context: RequestContext) -> Response:
    name, role = context.text("name").strip(), _ROLES.get(context.text("role"))
    if role is None:
        raise HTTPException(400)
    if not name:
        raise errors.InvalidArgument(_("Give the person's name."), reason="NO_NAME")
    # This also keeps a form that is sent twice from leaving a key that nobody has seen.
    lasting = (key for key in await _keys(context) if not key.HasField("revoke_time"))
    if any((fold(key.name), key.role) == (fold(name), role) for key in lasting):
        why = _("%(name)s already has a key with that role. If it was lost, replace it.", name=name)
        raise errors.AlreadyExists(why, reason="PERSON_EXISTS")
    request = pb.CreateApiKeyRequest(workspace=context.workspace, name=name, role=role)
    return await show(context, await context.api.config.CreateApiKey(request))


async def rotate(context: RequestContext) -> Response:
    is_own = context.text("key") == context.caller.key_id
    seconds = max(context.number("days") * 86_400, _OWN_GRACE_SECONDS if is_own else 0)
    request = pb.RotateApiKeyRequest(workspace=context.workspace, id=context.text("key"), grace=duration(seconds))
    made = await context.api.config.RotateApiKey(request)
    if not is_own:
        return await show(context, made)
    context.session = replace(context.session, key=made.key)
    await context.identify()
    response = await show(context, made)
    context.request.app.state.sessions.write(context.session, context.request, response)
    return response


async def revoke(context: RequestContext) -> Response:
    """`own` says that the person was told that it is the key that they signed in with."""
    is_own = context.text("key") == context.caller.key_id
    if is_own and not context.text("own"):
        raise errors.FailedPrecondition(_("This is the key that you signed in with."), reason="OWN_KEY")
    await context.api.config.RevokeApiKey(pb.RevokeApiKeyRequest(workspace=context.workspace, id=context.text("key")))
    return await sign_out(context) if is_own else context.done(_("Key revoked"), _PATH)


async def _keys(context: RequestContext) -> list[pb.ApiKey]:
    listing = pages(context.api.config.ListApiKeys, pb.ListApiKeysRequest(workspace=context.workspace, page_size=500))
    return [key async for page in listing for key in page.api_keys]


ROUTES = [get(_PATH, show), post(_PATH, add), post(f"{_PATH}/rotate", rotate), post(f"{_PATH}/revoke", revoke)]
