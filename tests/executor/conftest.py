import asyncio
import shlex
import socket
import sys
from pathlib import Path

import pytest

from repasse.runtime.outside import guard
from tests.executor.runs import MODELS, Executor
from tests.executor.sites import Site
from tests.support.fake_model import FakeModel
from tests.support.stack import running

_STDIO_SERVER = shlex.join([sys.executable, str(Path(__file__).with_name("mcp_servers.py"))])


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
async def stack(fake_server, tmp_path_factory):
    """The executor, and config for secrets and documents."""
    async with running(
        ["config", "executor"],
        data_dir=tmp_path_factory.mktemp("data"),
        providers=fake_server.providers,
        allowed_tool_hosts=["allowed.test", "other.test"],
        mcp_commands={
            "office": {"command": _STDIO_SERVER},
            "reserved": {"command": _STDIO_SERVER, "workspaces": ["pacheco"]},
            "missing": {"command": "no-such-program"},
        },
    ) as stack:
        yield stack


@pytest.fixture
async def run(stack, fake):
    """Runs an agent on one API, for rules that do not depend on it."""
    return Executor(stack, MODELS[0], await stack.new_workspace())


@pytest.fixture(params=MODELS)
async def run_on_each_api(request, stack, fake):
    return Executor(stack, request.param, await stack.new_workspace())


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    """Stands in for DNS, so that no test looks a name up or leaves loopback."""
    names = {name: ["127.0.0.1"] for name in ("allowed.test", "other.test", "internal.test")}

    async def resolve(host):
        if host in names:
            return names[host]
        found = await asyncio.get_running_loop().getaddrinfo(host, None, flags=socket.AI_NUMERICHOST)
        return [address[0] for *_, address in found]

    monkeypatch.setattr(guard, "resolve", resolve)
    return names


@pytest.fixture
async def site():
    async with Site() as site:
        yield site
