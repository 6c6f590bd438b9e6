import gc
import os

import pytest
from hypothesis import settings

from tests.support import migrated
from tests.support.environment import isolate_environment
from tests.support.fake_model import FakeModel
from tests.support.forker import Forker
from tests.support.postgres import Postgres, find_postgres
from tests.support.processes import ServiceProcess

isolate_environment()
# Importing and collecting make millions of objects that stay, and the default would walk them over and over.
gc.set_threshold(50_000)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_END_TO_END = (
    "tests/chaos/test_short_runs",
    "tests/console/browser/",
    "tests/deploy/test_chart_runs",
    "tests/deploy/test_compose",
    "tests/operations/test_rolling_updates",
    "tests/release/",
)
_SLOWEST_FIRST = (
    "chaos",
    "load",
    "replicas",
    "release",
    "deploy",
    "console",
    "operations",
    "cli",
    "router",
    "channels",
)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Two for each core, since many tests wait for a lease, a deadline or another process."""
    return min(2 * os.cpu_count(), 8)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not (item.get_closest_marker("one_database") and "postgresql" in item.name)]
    for item in items:
        if item.nodeid.startswith(_END_TO_END):
            item.add_marker(pytest.mark.slow)
    yield
    # Workers take files in this order. With the quick ones last, they all end together.
    places = {folder: place for place, folder in enumerate(_SLOWEST_FIRST)}
    items.sort(key=lambda item: places.get(item.nodeid.split("/")[1], len(places)))


def pytest_collection_finish():
    # What is loaded by now lives to the end, and every full collection would walk it again.
    gc.freeze()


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
    """Runs a test on both databases. Each call gives the settings of one with no rows, or with no tables either."""
    cluster = request.getfixturevalue("postgres") if request.param == "postgresql" else None

    def new(*, tables=True):
        url = cluster and (migrated.new_database(cluster) if tables else cluster.new_database())
        return {"data_dir": tmp_path_factory.mktemp("data"), "database_url": url}

    return new


@pytest.fixture(params=["gRPC", "in process"])
def transport(request):
    """Runs a test both ways that a service is called: give it to `Stack.over`."""
    return request.param


@pytest.fixture(scope="session", autouse=True)
def forker():
    with Forker() as ServiceProcess.forker:
        yield ServiceProcess.forker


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
