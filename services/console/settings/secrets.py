"""The workspace's secrets, which can be set and deleted but never read."""

from starlette.responses import Response

from repasse.v1 import config_pb2 as pb

from ...client import pages
from ...runtime import errors
from ...translation import _
from ..endpoints import RequestContext, get, post


async def show(context: RequestContext, error: errors.RepasseError | None = None) -> Response:
    listing = pages(context.api.config.ListSecrets, pb.ListSecretsRequest(workspace=context.workspace, page_size=500))
    secrets = [secret async for page in listing for secret in page.secrets]
    return context.page("settings/secrets.html", error, secrets=secrets)


async def save(context: RequestContext) -> Response:
    request = pb.SetSecretRequest(
        workspace=context.workspace, name=context.text("name").strip(), value=context.text("value")
    )
    await context.api.config.SetSecret(request)
    return context.done(_("Secret saved"), "/secrets")


async def delete(context: RequestContext) -> Response:
    await context.api.config.DeleteSecret(
        pb.DeleteSecretRequest(workspace=context.workspace, name=context.text("name"))
    )
    return context.done(_("Secret deleted"), "/secrets")


ROUTES = [get("/secrets", show), post("/secrets", save, redraw=show), post("/secrets/delete", delete)]
