import uuid

import pytest

from repasse.client.files import load_file
from repasse.v1.config_pb2 import CreateWorkspaceRequest
from tests.support.commands import Shell
from tests.support.stack import ADMIN_KEY, running

TEAM = """\
workspace: {workspace}
funnels:
  - name: Vendas
    stages: [{{name: Novo}}, {{name: Proposta}}]
agents:
  - id: loja
    name: Loja
    model: scripted/loja
    funnel: Vendas
    variables: {{cidade: Recife}}
    routing_only: {{fallback: Ana}}
    sub_agents:
      - {{name: Ana, description: Vendas., instruction: "Você atende em {{{{cidade}}}}.", hand_to_human: true}}
      - {{name: José, description: Trocas.}}
      - {{name: Bia, description: Propostas., act_when: {{stages: [Proposta]}}}}
scripts:
  - name: loja
    rules:
      - {{agent: Loja, contains: [troca], transfer_to: José}}
      - {{agent: Loja, transfer_to: Ana}}
      - agent: Ana
        contains: [comprar]
        calls: [{{tool: move_deal, arguments: {{stage: Proposta}}}}, {{tool: add_tag, arguments: {{tag: quente}}}}]
        say: Vou preparar a proposta.
      - {{say: {greeting}}}
"""


@pytest.fixture(scope="module")
async def stack(tmp_path_factory, model_server):
    async with running(data_dir=tmp_path_factory.mktemp("data"), providers=model_server.providers) as stack:
        yield stack


@pytest.fixture
def offline(forker, tmp_path):
    """The command, with no server and no settings."""
    return Shell(forker, tmp_path)


@pytest.fixture
def repasse(forker, tmp_path, stack):
    """The command, with a server's address and the operator's key."""
    return Shell(forker, tmp_path, {"REPASSE_ADDRESS": stack.address, "REPASSE_ADMIN_KEY": ADMIN_KEY})


@pytest.fixture
def workspace():
    return f"w{uuid.uuid4().hex[:12]}"


@pytest.fixture
def write_team(tmp_path, workspace):
    def write(greeting="Olá!"):
        (tmp_path / "team.yaml").write_text(TEAM.format(workspace=workspace, greeting=greeting))
        return tmp_path / "team.yaml"

    return write


@pytest.fixture
def team(write_team):
    """A workspace file, in the command's folder."""
    return write_team()


@pytest.fixture
async def published(stack, team, workspace):
    """The name of a workspace that runs `team`."""
    await stack.config.CreateWorkspace(CreateWorkspaceRequest(workspace=workspace))
    return await stack.publish(load_file(team).file, workspace)
