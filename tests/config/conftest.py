import pytest

from tests.support.stack import running


@pytest.fixture(scope="session")
async def stack(new_storage):
    providers = {"local": {"api": "chat", "base_url": "http://127.0.0.1:9/v1", "workspaces": ["favoured"]}}
    commands = {"files": {"command": "true"}}
    async with running(["config"], providers=providers, mcp_commands=commands, **new_storage()) as stack:
        yield stack


@pytest.fixture
async def workspace(stack):
    return await stack.new_workspace()
