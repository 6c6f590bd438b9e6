import pytest

from tests.crm.office import Office, file_with
from tests.support.stack import running


@pytest.fixture(scope="package")
async def stack(new_storage):
    async with running(["config", "crm"], **new_storage()) as stack:
        yield stack


@pytest.fixture
async def office(stack):
    return Office(stack, await stack.publish(file_with()))


@pytest.fixture
async def neighbour(stack):
    return Office(stack, await stack.publish(file_with()))
