from contextlib import AsyncExitStack

import pytest

from tests.backups.business import Installation
from tests.channels.stand_ins.whatsapp import WhatsApp
from tests.router.office import Model


@pytest.fixture(scope="module")
async def model_server():
    async with Model() as server:
        yield server


@pytest.fixture
async def new_installation(forker, tmp_path, model):
    """Takes the settings of a storage. Its services run until the test ends."""
    async with AsyncExitStack() as stack:
        whatsapp = await stack.enter_async_context(WhatsApp())
        yield lambda **settings: Installation(stack, forker, tmp_path, model, whatsapp, settings)
