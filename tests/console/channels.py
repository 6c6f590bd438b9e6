"""The services with the channels service among them, for a module that imports `stack`."""

import pytest

from tests.support.ports import free_port
from tests.support.stack import SERVICES, running


@pytest.fixture(scope="module")
async def stack(model_server, tmp_path_factory):
    port = free_port()
    async with running(
        (*SERVICES, "channels"),
        data_dir=tmp_path_factory.mktemp("data"),
        providers=model_server.providers,
        allowed_tool_hosts=["127.0.0.1"],
        channels_port=port,
        channels_url=f"http://127.0.0.1:{port}",
    ) as services:
        yield services
