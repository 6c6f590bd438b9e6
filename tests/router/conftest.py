import pytest

from repasse.v1.router_pb2 import PauseConversationRequest
from tests.router.office import Model, Offices
from tests.support.stack import running
from tests.support.storage import sql

PROVIDERS = {"chat": "chat/any", "responses": "responses/gpt-6-luna", "claude": "claude/claude-haiku-5-5"}


@pytest.fixture(scope="package")
async def model_server():
    async with Model() as server:
        yield server


@pytest.fixture(scope="package")
def services(model_server):
    """`services(**settings)` runs all four on the fake model, with short leases."""
    return lambda **settings: running(**{"providers": model_server.providers, "lease_seconds": 3, **settings})


@pytest.fixture(scope="package")
async def stack(services, new_storage):
    async with services(**new_storage()) as stack:
        yield stack


@pytest.fixture(scope="package")
async def sqlite_stack(services, tmp_path_factory):
    async with services(data_dir=tmp_path_factory.mktemp("data")) as stack:
        yield stack


@pytest.fixture(autouse=True)
async def leave_no_work_behind(request):
    """The tests share one model, which a follow-up or a job of the last test would go on calling."""
    yield
    for name in {"stack", "sqlite_stack"} & set(request.fixturenames):
        stack = request.node.funcargs[name]
        await sql(stack, "router", "DELETE FROM router_jobs")
        due = "SELECT workspace, id FROM router_conversations WHERE due_at IS NOT NULL AND contact_id IS NOT NULL"
        for workspace, id_ in await sql(stack, "router", f"{due} AND pause_reason = 0"):
            await stack.router.PauseConversation(PauseConversationRequest(workspace=workspace, conversation_id=id_))


@pytest.fixture
def open_office(stack, model):
    """Publishes a team in a new workspace, on each database."""
    return Offices(stack, PROVIDERS["chat"])


@pytest.fixture(params=PROVIDERS.values(), ids=PROVIDERS)
def open_team_on_each_api(request, sqlite_stack, model):
    return Offices(sqlite_stack, request.param)


@pytest.fixture
def open_team(sqlite_stack, model):
    """For rules that no database has a part in. Claude's API is the strictest about a prompt's shape."""
    return Offices(sqlite_stack, PROVIDERS["claude"])
