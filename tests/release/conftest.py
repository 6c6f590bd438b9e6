import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.release.backend import TOKEN
from tests.release.released import COMMIT, Release, git
from tests.router.office import Model
from tests.support.processes import provider_variables
from tests.support.stack import ADMIN_KEY


@pytest.fixture(scope="session")
def release(need, forker, tmp_path_factory):
    archive = git("archive", COMMIT)
    if not archive and git("rev-parse", "--is-shallow-repository").strip() == b"true":
        pytest.skip("this clone is too shallow to hold the released commit: run `git fetch --unshallow`")
    release = Release(need(archive, f"The released commit, {COMMIT},"), tmp_path_factory.mktemp("release"))
    with release.forker:
        release.forker.warm_up()
        forker.warm_up()
        yield release


@pytest.fixture(scope="module")
async def model_server():
    async with Model() as server:
        yield server


@pytest.fixture(scope="module")
async def erp():
    """The address of a tool's site, which knows the right token."""

    async def check(request):
        return web.Response(text="accepted" if request.headers["x-token"] == TOKEN else "refused")

    app = web.Application()
    app.router.add_get("/", check)
    async with TestServer(app) as server:
        yield str(server.make_url("/"))


@pytest.fixture(scope="module")
def variables(model_server):
    """Settings as they were released, which both sides are given."""
    return provider_variables(chat=model_server.providers["chat"]) | {
        "REPASSE_ADMIN_KEY": ADMIN_KEY,
        "REPASSE_ALLOWED_TOOL_HOSTS": "127.0.0.1",
        "REPASSE_LEASE_SECONDS": "2",
    }
