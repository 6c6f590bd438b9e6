from contextlib import ExitStack
from functools import cache

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.release.backend import TOKEN
from tests.release.released import COMMITS, Release, git
from tests.router.office import Model
from tests.support.processes import provider_variables
from tests.support.stack import ADMIN_KEY


@pytest.fixture(scope="session")
def release_of(need, forker, tmp_path_factory):
    @cache
    def release_of(version):
        archive = git("archive", commit := COMMITS[version])
        if not archive and git("rev-parse", "--is-shallow-repository").strip() == b"true":
            pytest.skip("this clone is too shallow to hold the released commits: run `git fetch --unshallow`")
        release = Release(version, need(archive, f"The released commit, {commit},"), tmp_path_factory.mktemp("release"))
        forkers.enter_context(release.forker).warm_up()
        forker.warm_up()
        return release

    with ExitStack() as forkers:
        yield release_of


@pytest.fixture(scope="module", params=COMMITS)
def release(request, release_of):
    return release_of(request.param)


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
