"""Publishing the team in team.yaml, and one conversation with it."""

from pathlib import Path

from repasse.client.files import load_file
from repasse.v1.config_pb2 import CreateWorkspaceRequest, PublishRequest, SetWorkspaceLimitsRequest

WORKSPACE = "office"
TEAM = Path(__file__).with_name("team.yaml")


def read_file(path=TEAM):
    loaded = load_file(path)
    assert not loaded.faults
    return loaded.file


async def publish(client, file=None, limits=None):
    file = file or read_file()
    await client.config.CreateWorkspace(CreateWorkspaceRequest(workspace=file.workspace))
    if limits:
        await client.config.SetWorkspaceLimits(SetWorkspaceLimitsRequest(workspace=file.workspace, limits=limits))
    await client.config.Publish(PublishRequest(workspace=file.workspace, file=file))


async def hold_a_conversation(client):
    """It needs all four services: the second reply comes from the agent that owns the deal's new stage."""
    turns = [await client.send(WORKSPACE, text, contact="5531988880001") for text in ("Quero contratar", "E agora?")]
    assert [[reply.agent for reply in turn.replies] for turn in turns] == [["Sofia"], ["Aurora"]]
    return turns
