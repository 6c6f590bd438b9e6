"""Workspaces, and who reaches them."""

import asyncio

import pytest

from repasse.v1 import config_pb2 as pb
from repasse.v1.config_pb2_grpc import ConfigServiceStub
from tests.config.teams import Tenant, llm, team, with_server
from tests.support.refusals import refused

RPCS = [method.name for method in pb.DESCRIPTOR.services_by_name["ConfigService"].methods]
OF_A_WORKSPACE = [
    rpc for rpc in RPCS if rpc not in ("CreateWorkspace", "DeleteWorkspace", "ListWorkspaces", "SetWorkspaceLimits")
]
REQUIRED = {"UpdateDraft": {"file": team(), "etag": "a"}, "SetSecret": {"name": "a", "value": "a"}}


async def test_a_new_workspace_has_a_blank_draft_and_no_version(stack):
    tenant = Tenant(stack, "0_new-one")
    created = (await tenant.CreateWorkspace()).workspace
    assert (created.name, created.current_version, created.create_time.seconds > 0) == ("0_new-one", 0, True)
    assert (await tenant.GetWorkspace()).workspace == created
    assert (await tenant.draft()).file == team(workspace="0_new-one", funnels=[], agents=[])
    with refused("NOT_PUBLISHED"):
        await tenant.GetVersion()


async def test_of_creations_at_once_just_one_succeeds(stack):
    tenant = Tenant(stack, "contested")
    outcomes = await asyncio.gather(*(tenant.CreateWorkspace() for _ in range(8)), return_exceptions=True)
    assert [outcome.reason for outcome in outcomes if isinstance(outcome, Exception)] == ["WORKSPACE_EXISTS"] * 7


@pytest.mark.parametrize("name", ["", "Serafim", "são", "-a", "a" * 64, "a~sandbox", "a\n"])
async def test_a_workspaces_name_is_a_slug(stack, name):
    with refused("INVALID_ARGUMENT", "workspace"):
        await Tenant(stack, name).CreateWorkspace()


async def test_workspaces_are_listed_by_name_without_their_twins(stack):
    for name in ("a_b", "ab", "a-c", "a1"):
        await Tenant(stack, name).CreateWorkspace()
    names, token = [], None
    while token != "":
        page = await stack.config.ListWorkspaces(pb.ListWorkspacesRequest(page_size=3, page_token=token))
        names, token = names + [workspace.name for workspace in page.workspaces], page.next_page_token
    assert [name for name in names if name.startswith("a")] == ["a-c", "a1", "a_b", "ab"]


@pytest.mark.parametrize("rpc", OF_A_WORKSPACE)
async def test_a_workspace_that_does_not_exist_is_not_found(stack, rpc):
    with refused("WORKSPACE_NOT_FOUND"):
        await getattr(Tenant(stack, "nowhere"), rpc)(**REQUIRED.get(rpc, {}))


async def test_a_key_reaches_its_own_workspace_and_twin_and_nothing_else(stack, tenant, neighbour):
    key = (await tenant.CreateApiKey()).key
    assert (await Tenant(stack, tenant.workspace, key).Publish(file=team())).created
    assert (await Tenant(stack, tenant.sandbox.workspace, key).GetWorkspace()).workspace.current_version == 0
    visitor = Tenant(stack, neighbour.workspace, key)
    for rpc in OF_A_WORKSPACE:
        with refused("WRONG_WORKSPACE"):
            await getattr(visitor, rpc)()
    with refused("OPERATOR_ONLY"):
        await visitor.CreateWorkspace()
    with refused("OPERATOR_ONLY"):
        await stack.stub(ConfigServiceStub, key).ListWorkspaces(pb.ListWorkspacesRequest())


async def test_the_operator_can_keep_a_provider_or_a_command_for_some_workspaces(stack, tenant):
    favoured = Tenant(stack, "favoured")
    await favoured.CreateWorkspace()
    assert await tenant.ListProviders() == pb.ListProvidersResponse(
        providers=["anthropic", "openai", "scripted"], mcp_commands=["files"]
    )
    assert await favoured.ListProviders() == pb.ListProvidersResponse(
        providers=["anthropic", "local", "openai", "scripted"], mcp_commands=["files", "ledger"]
    )
    assert (await favoured.Publish(file=team(llm(model="local/org/smol")))).created
    assert (await favoured.Publish(file=with_server(stdio="ledger"))).created
