"""The workspace of `team.yaml` on the fake model, played by today's client."""

from repasse.v1.config_pb2 import CreateWorkspaceRequest, PublishRequest, SetSecretRequest
from tests.release.backend import TOKEN, team
from tests.router.office import Office, seconds
from tests.support.fake_model import Answer

CONSULTING = Answer(calls=[("search_knowledge", {"query": "sábados"}), ("erp", {})])


def office_at(client, workspace):
    return Office(client, workspace, "chat/any")


async def open_office(client, workspace, erp, *, silence=3600):
    """A deal in Closer is followed up after `silence` seconds."""
    file = team(workspace, erp)
    file.agents[0].model, file.agents[0].follow_ups[0].after = "chat/any", seconds(silence)
    await client.config.CreateWorkspace(CreateWorkspaceRequest(workspace=workspace))
    await client.config.SetSecret(SetSecretRequest(workspace=workspace, name="ERP_TOKEN", value=TOKEN))
    await client.config.Publish(PublishRequest(workspace=workspace, file=file))
    return office_at(client, workspace)


def has_read_the_document_and_the_secret(call):
    found, erp = map(str, call.tool_results)
    return "meio-dia" in found and "accepted" in erp
