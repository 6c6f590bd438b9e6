import pytest

from tests.support.commands import Shell
from tests.support.stack import running


@pytest.fixture
def repasse(forker, tmp_path):
    return Shell(forker, tmp_path)


@pytest.fixture(scope="module")
async def stack(tmp_path_factory):
    async with running(data_dir=tmp_path_factory.mktemp("data")) as stack:
        yield stack
