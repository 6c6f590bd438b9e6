import aiohttp
import pytest

from repasse.v1.config_pb2 import CreateApiKeyRequest
from tests.router.office import Model, Offices, agent
from tests.support.ports import free_port
from tests.support.stack import SERVICES, running


@pytest.fixture(scope="module")
async def model_server():
    async with Model() as server:
        yield server


@pytest.fixture(scope="module", params=["in process", "over gRPC"])
async def served(request, model_server, tmp_path_factory):
    """The stack, and the URL of an HTTP service in its process or apart from it, where it is given no key."""
    port, settings = free_port(), {"data_dir": tmp_path_factory.mktemp("data"), "providers": model_server.providers}
    url = f"http://127.0.0.1:{port}"
    if request.param == "in process":
        async with running(("http", *SERVICES), http_port=port, **settings) as stack:
            yield stack, url
        return
    keyless = dict.fromkeys(("admin_key", "service_token", "secret_key"))
    async with running(**settings) as stack, running(["http"], http_port=port, address=stack.address, **keyless):
        yield stack, url


@pytest.fixture
async def office(served, model):
    stack, url = served
    office = await Offices(stack)(agent("Sofia", funnel="Comercial"))
    office.url, office.key = url, (await stack.config.CreateApiKey(CreateApiKeyRequest(workspace=office.workspace))).key
    return office


@pytest.fixture
async def http(office):
    async with aiohttp.ClientSession(office.url, headers={"Authorization": f"Bearer {office.key}"}) as session:
        yield session
