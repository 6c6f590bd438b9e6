import pytest

from tests.executor.runs import MODELS, Executor
from tests.support.fake_model import FakeModel
from tests.support.stack import running


@pytest.fixture(scope="package")
async def fake_server():
    async with FakeModel() as fake:
        yield fake


@pytest.fixture
def fake(fake_server):
    fake_server.reset()
    yield fake_server
    assert fake_server.refusals == []


@pytest.fixture(scope="package")
async def lone_stack(fake_server):
    """The executor with no other service."""
    async with running(["executor"], providers=fake_server.providers) as stack:
        yield stack


@pytest.fixture
def run(lone_stack, fake):
    """Runs an agent on one API, for rules that do not depend on it."""
    return Executor(lone_stack, MODELS[0])


@pytest.fixture(params=MODELS)
def run_on_each_api(request, lone_stack, fake):
    return Executor(lone_stack, request.param)
