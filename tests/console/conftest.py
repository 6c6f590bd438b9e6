import asyncio
import socket
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
import uvicorn

from repasse.console.app import create_app
from repasse.v1.config_pb2 import CreateApiKeyRequest
from tests.console.office import Office, team
from tests.console.person import Person
from tests.support.stack import running


@pytest.fixture(scope="module")
async def stack(model_server, tmp_path_factory):
    async with running(data_dir=tmp_path_factory.mktemp("data"), providers=model_server.providers) as services:
        yield services


@pytest.fixture(scope="module")
def serve(stack):
    """`async with serve(**settings) as url` runs a console in front of the services."""

    @asynccontextmanager
    async def console(**settings):
        app = create_app(stack.settings.model_copy(update={"admin_key": None, **settings}))
        # Playwright's own client does not try again on a connection that is closed just as it is reused.
        server = uvicorn.Server(
            uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1, timeout_keep_alive=600)
        )
        with socket.create_server(("127.0.0.1", 0)) as listener:
            serving = asyncio.create_task(server.serve([listener]))
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True
                app.state.feeds.close()
                await serving

    return console


@pytest.fixture(scope="module")
async def console(serve):
    async with serve() as url:
        yield url


@pytest.fixture
async def empty_office(stack, model):
    workspace = await stack.new_workspace()
    created = await stack.config.CreateApiKey(CreateApiKeyRequest(workspace=workspace, name="console"))
    return Office(stack, workspace, created.key, created.api_key.id)


@pytest.fixture
async def office(empty_office):
    await empty_office.publish(team())
    return empty_office


@pytest.fixture
async def new_person(console):
    """Each call gives someone with cookies of their own, signed in if given a key."""
    async with AsyncExitStack() as people:

        async def arrive(key=None, url=console):
            person = await people.enter_async_context(Person(url))
            if key:
                await (await person.open("/sign-in")).submit("Sign in", key=key, person="Bia")
            return person

        yield arrive


@pytest.fixture
async def person(new_person, office):
    return await new_person(office.key)
