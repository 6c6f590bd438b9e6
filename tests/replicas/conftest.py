import pytest

from tests.replicas.pair import running_pair


@pytest.fixture(scope="module")
async def module_pair(request, postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("replicas")
    async with running_pair(folder, postgres.new_database(), request.module.LEASE_SECONDS) as pair:
        yield pair


@pytest.fixture
async def pair(module_pair):
    """The module's processes, all running, with leases of the module's `LEASE_SECONDS`."""
    await module_pair.revive()
    module_pair.model.reset()
    yield module_pair
    assert module_pair.model.refusals == []
