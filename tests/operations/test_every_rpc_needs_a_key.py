"""Walks every RPC that reflection shows, so that one added later is covered too."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path

import grpc
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from repasse.v1.config_pb2 import CreateApiKeyRequest, RevokeApiKeyRequest
from tests.operations import office
from tests.support.stack import ADMIN_KEY, running

OPERATOR_ONLY = {"CreateWorkspace", "ListWorkspaces"}
REFUSALS = {"UNAUTHENTICATED", "PERMISSION_DENIED"}


def reflect(address):
    with grpc.insecure_channel(address) as channel:
        database = ProtoReflectionDescriptorDatabase(channel)
        pool = DescriptorPool(database)
        names = [name for name in database.get_services() if not name.startswith(("grpc.health.", "grpc.reflection."))]
        return [method for name in names for method in pool.FindServiceByName(name).methods]


def is_internal(method):
    return method.full_name.startswith("repasse.internal.")


@pytest.fixture(scope="module")
async def stack(tmp_path_factory):
    async with running(data_dir=tmp_path_factory.mktemp("data")) as stack:
        yield stack


@pytest.fixture(scope="module")
async def methods(stack):
    return await asyncio.to_thread(reflect, stack.address)


@pytest.fixture(scope="module")
async def workspace(stack):
    return await stack.publish(office.read_file())


@pytest.fixture
async def walk(stack, methods, workspace):
    """Calls each RPC on the workspace with a key, and gives its status code."""

    async def call(channel, method, key):
        request = GetMessageClass(method.input_type)()
        if "workspace" in method.input_type.fields_by_name:
            request.workspace = workspace
        if method.name == "StreamDeliveries":
            # Once past the gate, a valid request would never end.
            request.max_unacknowledged = 1_000_000
        # On the wire, a unary call is a stream of one response.
        invoke = channel.unary_stream(f"/{method.containing_service.full_name}/{method.name}")
        metadata = [("authorization", f"Bearer {key}")] if key else []
        responses = invoke(request.SerializeToString(), metadata=metadata, timeout=30)
        with suppress(grpc.RpcError):
            async for _ in responses:
                pass
        return (await responses.code()).name

    async def walk(key):
        async with grpc.aio.insecure_channel(stack.address) as channel:
            return {method: await call(channel, method, key) for method in methods}

    return walk


def test_reflection_shows_every_rpc_of_the_contracts(methods):
    contracts = (Path(__file__).parents[2] / "protos").rglob("*.proto")
    declared = [name for path in contracts for name in re.findall(r"^ +rpc (\w+)", path.read_text("utf-8"), re.M)]
    assert sorted(method.name for method in methods) == sorted(declared)


@pytest.mark.parametrize("key", [None, "made-up", "rpk.office.made-up"])
async def test_every_rpc_refuses_a_call_with_no_real_key(walk, key):
    assert {method.name for method, code in (await walk(key)).items() if code != "UNAUTHENTICATED"} == set()


async def test_every_rpc_refuses_a_revoked_key(stack, workspace, walk):
    created = await stack.config.CreateApiKey(CreateApiKeyRequest(workspace=workspace))
    await stack.config.RevokeApiKey(RevokeApiKeyRequest(workspace=workspace, id=created.api_key.id))
    assert {method.name for method, code in (await walk(created.key)).items() if code != "UNAUTHENTICATED"} == set()


async def test_every_rpc_refuses_another_workspaces_key(stack, walk):
    other = await stack.config.CreateApiKey(CreateApiKeyRequest(workspace=await stack.new_workspace()))
    for method, code in (await walk(other.key)).items():
        assert code == ("UNAUTHENTICATED" if is_internal(method) else "PERMISSION_DENIED"), method.name


@pytest.mark.parametrize("holder", ["workspace", "operator"])
async def test_a_good_key_passes_at_exactly_the_rpcs_meant_for_it(stack, workspace, walk, holder):
    own = await stack.config.CreateApiKey(CreateApiKeyRequest(workspace=workspace))
    for method, code in (await walk(own.key if holder == "workspace" else ADMIN_KEY)).items():
        barred = is_internal(method) or (holder == "workspace" and method.name in OPERATOR_ONLY)
        assert (code in REFUSALS) == barred, method.name
        assert code not in ("INTERNAL", "UNIMPLEMENTED", "DEADLINE_EXCEEDED"), method.name
