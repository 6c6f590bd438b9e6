from contextlib import AsyncExitStack

import pytest

from tests.channels.desk import Desk
from tests.channels.stand_ins.chatwoot import Chatwoot
from tests.channels.stand_ins.evolution import Evolution
from tests.channels.stand_ins.whatsapp import WhatsApp
from tests.router.office import Model
from tests.support.ports import free_port
from tests.support.stack import SERVICES, running


@pytest.fixture(scope="package")
async def model_server():
    async with Model() as server:
        yield server


@pytest.fixture(scope="package")
def services(model_server):
    """`services(**settings)` runs all five. Only 127.0.0.1 is allowed, so `localhost` stands for a private host."""

    def run(names=(*SERVICES, "channels"), **settings):
        own = {"channels_port": free_port(), "allowed_tool_hosts": ["127.0.0.1"], "lease_seconds": 3}
        return running(names, **{"providers": model_server.providers, **own, **settings})

    return run


@pytest.fixture(scope="package")
async def stack(services, tmp_path_factory):
    async with services(data_dir=tmp_path_factory.mktemp("data")) as stack:
        yield stack


@pytest.fixture
async def desk(stack, model):
    desk = Desk(stack, await stack.new_workspace(), "chat/any")
    yield desk
    # Or its stream, and its unanswered messages, would go on into other tests.
    await desk.close()


@pytest.fixture
async def stand_in():
    """`await stand_in(WhatsApp())` serves one. A request that breaks its rules fails the test."""
    started = []
    async with AsyncExitStack() as servers:

        async def start(service):
            started.append(service)
            return await servers.enter_async_context(service)

        yield start
    assert [violation for service in started for violation in service.violations] == []


@pytest.fixture
async def whatsapp(stand_in, desk):
    await desk.connect(service := await stand_in(WhatsApp()))
    return service


@pytest.fixture
async def evolution(stand_in, desk):
    await desk.connect(service := await stand_in(Evolution()))
    return service


@pytest.fixture
async def chatwoot(stand_in, desk):
    await desk.connect(service := await stand_in(Chatwoot()))
    return service


@pytest.fixture(params=[WhatsApp, Evolution, Chatwoot])
async def service(request, stand_in, desk):
    await desk.connect(service := await stand_in(request.param()))
    return service
