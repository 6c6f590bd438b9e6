import os

import pytest
from hypothesis import settings

from tests.support.commands import command_forker
from tests.support.environment import isolate_environment
from tests.support.fake_model import FakeModel
from tests.support.postgres import Postgres, find_postgres

isolate_environment()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_terminal_summary(terminalreporter):
    if not find_postgres():
        terminalreporter.write_line("PostgreSQL is not installed, so the tests that need it were skipped.", yellow=True)


@pytest.fixture(scope="session")
def need():
    """`need(found, "helm")` skips a test whose program is missing. In CI nothing may be missing, so it fails."""

    def check(found, name):
        if not found:
            (pytest.fail if os.environ.get("REPASSE_TEST_ALL") else pytest.skip)(f"{name} is not installed")
        return found

    return check


@pytest.fixture(scope="session")
def postgres(need):
    need(find_postgres(), "PostgreSQL")
    with Postgres() as cluster:
        yield cluster


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def new_storage(request, tmp_path_factory):
    """Runs a test on both databases. Each call gives the settings of an empty one."""
    cluster = request.getfixturevalue("postgres") if request.param == "postgresql" else None
    return lambda: {"data_dir": tmp_path_factory.mktemp("data"), "database_url": cluster and cluster.new_database()}


@pytest.fixture(scope="session")
async def forker(tmp_path_factory):
    async with command_forker(tmp_path_factory.mktemp("home")) as forker:
        yield forker


@pytest.fixture(scope="module")
async def model_server():
    async with FakeModel() as fake:
        yield fake


@pytest.fixture
def model(model_server):
    """The fake model server, with no calls yet. A request that it refuses fails the test."""
    model_server.reset()
    yield model_server
    assert model_server.refusals == []
