"""A provider that the operator keeps for named workspaces."""

import pytest

from repasse.client import Client, InvalidArgument
from repasse.v1.config_pb2 import ListProvidersRequest
from repasse.v1.turn_pb2 import FAILURE_REASON_CONFIGURATION, TURN_STATUS_FAILED
from tests.operations import office
from tests.support.stack import ADMIN_KEY, running


async def test_only_the_named_workspaces_see_and_publish_it(tmp_path, monkeypatch):
    monkeypatch.setenv("REPASSE_PROVIDERS__SCRIPTED__WORKSPACES", "Office, another")
    async with running(data_dir=tmp_path) as stack, Client(stack.address, ADMIN_KEY) as client:
        await office.publish(client)
        await office.hold_a_conversation(client)

        outsider = await stack.new_workspace()
        assert "scripted" not in (await stack.config.ListProviders(ListProvidersRequest(workspace=outsider))).providers
        with pytest.raises(InvalidArgument) as refusal:
            await stack.publish(office.read_file(), outsider)
        assert "agents[0].model" in dict(refusal.value.violations)


async def test_a_version_published_before_the_limit_stops_using_it(tmp_path):
    async with running(["config"], data_dir=tmp_path) as stack, Client(stack.address, ADMIN_KEY) as client:
        await office.publish(client)
    limit = {"scripted": {"workspaces": ["another"]}}
    async with running(data_dir=tmp_path, providers=limit) as stack, Client(stack.address, ADMIN_KEY) as client:
        turn = await client.send(office.WORKSPACE, "Quero contratar", contact="5531988880001")
    assert (turn.status, turn.error.reason) == (TURN_STATUS_FAILED, FAILURE_REASON_CONFIGURATION)
    assert turn.usage.model_calls == 0
