"""The workspace's secrets, which can be set and deleted but never read."""

import asyncio

from starlette.responses import Response

from repasse.v1 import config_pb2 as pb

from ...client import pages
from ...runtime import errors
from ...translation import _
from ..editor.secret_uses import secret_uses
from ..editor.wording import label
from ..endpoints import RequestContext, get, post


async def show(context: RequestContext, error: errors.RepasseError | None = None) -> Response:
    secrets = await secrets_of(context)
    taken = secrets.get(context.text("name").strip()) if error and error.reason == "SECRET_EXISTS" else None
    return context.page(
        "settings/secrets.html", error, secrets=secrets, taken=taken, stamp_of=stamp_of, uses=await _uses(context)
    )


async def save(context: RequestContext) -> Response:
    """`replaces` is the secret that the person agreed to lose, as they saw it."""
    name = context.text("name").strip()
    if (taken := (await secrets_of(context)).get(name)) and context.text("replaces") != stamp_of(taken):
        why = _("%(name)s already exists, so nothing was saved. Replace it, or choose another name.", name=name)
        return await show(context, errors.AlreadyExists(why, reason="SECRET_EXISTS"))
    request = pb.SetSecretRequest(workspace=context.workspace, name=name, value=context.text("value"))
    await context.api.config.SetSecret(request)
    return context.done(_("Secret saved"), "/secrets")


async def delete(context: RequestContext) -> Response:
    """`anyway` says that the person was told that it is in use."""
    if (name := context.text("name")) in await _uses(context) and not context.text("anyway"):
        why = _("%(name)s is in use, so it was not deleted. See where, then confirm.", name=name)
        return await show(context, errors.FailedPrecondition(why, reason="SECRET_IN_USE"))
    await context.api.config.DeleteSecret(pb.DeleteSecretRequest(workspace=context.workspace, name=name))
    return context.done(_("Secret deleted"), "/secrets")


async def secrets_of(context: RequestContext) -> dict[str, pb.Secret]:
    listing = pages(context.api.config.ListSecrets, pb.ListSecretsRequest(workspace=context.workspace, page_size=500))
    return {secret.name: secret async for page in listing for secret in page.secrets}


def stamp_of(secret: pb.Secret) -> str:
    """Tells one value of a secret from the next."""
    return f"{secret.name}.{secret.update_time.ToMicroseconds()}"


async def _uses(context: RequestContext) -> dict[str, dict[str, str]]:
    """For each secret, the title of each part that uses it, with its page. One that is only live has no page."""
    draft, live = await asyncio.gather(context.draft(), context.version())
    uses: dict[str, dict[str, str]] = {}
    for file, is_draft in ((live.file, False), (draft.file, True)):
        for name, parts in secret_uses(file).items():
            for part in parts:
                title = f"{label(f'section.{part.kind}')} › {part.message.name}"
                uses.setdefault(name, {})[title] = part.url() if is_draft else ""
    return uses


ROUTES = [get("/secrets", show), post("/secrets", save, redraw=show), post("/secrets/delete", delete)]
