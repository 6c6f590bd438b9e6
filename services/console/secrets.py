"""The workspace's secrets, which can be set and deleted but never read."""

from starlette.responses import Response

from repasse.v1 import config_pb2 as pb

from ..client import pages
from ..runtime import errors
from .rendering import url
from .visits import Visit, get, go, post


async def show(visit: Visit, error: errors.RepasseError | None = None) -> Response:
    listing = pages(visit.api.config.ListSecrets, pb.ListSecretsRequest(workspace=visit.workspace, page_size=500))
    secrets = [secret async for page in listing for secret in page.secrets]
    return visit.page("secrets.html", error, secrets=secrets, current=await visit.version())


async def save(visit: Visit) -> Response:
    request = pb.SetSecretRequest(workspace=visit.workspace, name=visit.text("name").strip(), value=visit.text("value"))
    try:
        await visit.api.config.SetSecret(request)
    except errors.InvalidArgument as error:
        return await show(visit, error)
    return go(url("secrets", done="secret_set"))


async def delete(visit: Visit) -> Response:
    await visit.api.config.DeleteSecret(pb.DeleteSecretRequest(workspace=visit.workspace, name=visit.text("name")))
    return go(url("secrets", done="secret_deleted"))


ROUTES = [get("/secrets", show), post("/secrets", save), post("/secrets/delete", delete)]
