"""The workspace's secrets, which can be set and deleted but never read."""

from starlette.responses import Response

from repasse.v1 import config_pb2 as pb

from ..client import pages
from ..runtime import errors
from .endpoints import RequestContext, get, go, post
from .rendering import url


async def show(context: RequestContext, error: errors.RepasseError | None = None) -> Response:
    listing = pages(context.api.config.ListSecrets, pb.ListSecretsRequest(workspace=context.workspace, page_size=500))
    secrets = [secret async for page in listing for secret in page.secrets]
    return context.page("secrets.html", error, secrets=secrets, current=await context.version())


async def save(context: RequestContext) -> Response:
    request = pb.SetSecretRequest(
        workspace=context.workspace, name=context.text("name").strip(), value=context.text("value")
    )
    try:
        await context.api.config.SetSecret(request)
    except errors.InvalidArgument as error:
        return await show(context, error)
    return go(url("secrets", done="secret_set"))


async def delete(context: RequestContext) -> Response:
    await context.api.config.DeleteSecret(
        pb.DeleteSecretRequest(workspace=context.workspace, name=context.text("name"))
    )
    return go(url("secrets", done="secret_deleted"))


ROUTES = [get("/secrets", show), post("/secrets", save), post("/secrets/delete", delete)]
