import pytest

from tests.config.teams import Tenant
from tests.support.stack import running


@pytest.fixture(scope="package")
async def stack(new_storage):
    providers = {"local": {"api": "chat", "base_url": "http://127.0.0.1:9/v1", "workspaces": ["favoured"]}}
    commands = {"files": {"command": "true"}, "ledger": {"command": "true", "workspaces": ["favoured"]}}
    async with running(["config"], providers=providers, mcp_commands=commands, **new_storage()) as stack:
        yield stack


@pytest.fixture
async def tenant(stack):
    return Tenant(stack, await stack.new_workspace())


@pytest.fixture
async def neighbour(stack):
    return Tenant(stack, await stack.new_workspace())
