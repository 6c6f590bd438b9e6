"""Walks every RPC that reflection shows, so that one added later is covered too."""

import asyncio
import re
from contextlib import aclosing
from pathlib import Path

import aiohttp
import grpc
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from repasse.runtime.auth import Authorizer
from repasse.runtime.errors import RepasseError
from repasse.v1.config_pb2 import CreateApiKeyRequest, RevokeApiKeyRequest
from repasse.v1.roles_pb2 import ROLE_UNSPECIFIED, least_role
from tests.operations import office
from tests.support.ports import free_port
from tests.support.refusals import refused
from tests.support.stack import ADMIN_KEY, KEYS, SERVICES, running

# Apart from the contract's own option on purpose: a new RPC, or a changed role, has to be decided twice.
ADDED_BY_ROLE = {
    "attendant": """
        GetWorkspace GetCaller ListPeople
        SendMessage StreamMessage EnqueueMessage RecordMessage StreamDeliveries PullDeliveries AckDeliveries
        ReportDeliveries
        UploadMedia UploadMediaStream GetMedia GetMediaStream ScheduleFollowUp CancelFollowUp
        GetTurn GetConversation ListConversations ListMessages PauseConversation ResumeConversation
        CountQueue AssignConversation MarkConversation ListApprovals DecideApproval ListEvents StreamEvents
        CreateContact GetContact ListContacts UpdateContact ImportContacts AddTag RemoveTag ListTags AddNote ListNotes
        GetFunnel ListFunnels ListDeals CountDeals MoveDeal ListDealMoves MoveStageDeals GetFunnelReport
        AddAddress RemoveAddress MergeContacts UpdateNote DeleteNote UndoDealMove GetCampaign ListCampaigns StopCampaign
        SearchMessages FlagMessage GetFlag ListFlags
    """,
    "builder": """
        GetDraft UpdateDraft ValidateFile ReviewFile Publish Rollback PublishSandbox GetVersion ListVersions
        GetDocument SetSecret ListSecrets DeleteSecret ListProviders
        Route DraftInstruction WakeConversations GetRoutingReport GetUsage ListWebhooks ResumeWebhook SkipTime
        CreateCampaign ResolveFlag SearchKnowledge ListTurns ExplainTurn ReplayTurn
    """,
    "owner": "CreateApiKey ListApiKeys RotateApiKey RevokeApiKey ExportContact ExportContacts EraseContact",
    "operator": "CreateWorkspace DeleteWorkspace ListWorkspaces SetWorkspaceLimits",
}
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
    async with running(("http", *SERVICES), data_dir=tmp_path_factory.mktemp("data"), http_port=free_port()) as stack:
        yield stack


@pytest.fixture(scope="module")
async def methods(stack):
    return await asyncio.to_thread(reflect, stack.address)


@pytest.fixture(scope="module")
async def workspace(stack):
    return await stack.publish(office.read_file())


def request_for(method, key, workspace):
    if method.name == "DeleteWorkspace" and key == ADMIN_KEY:
        workspace = "no-such-workspace"
    return {"workspace": workspace} if "workspace" in method.input_type.fields_by_name else {}


def is_served_over_http(method):
    return not (is_internal(method) or method.client_streaming or method.server_streaming)


@pytest.fixture(params=["gRPC", "in process", "HTTP"])
async def walk(request, stack, methods, workspace):
    """Calls each RPC that the transport serves, on the workspace with a key, and gives its status code."""
    transport = request.param

    async def call(channel, method, fields):
        request = GetMessageClass(method.input_type)(**fields)
        if method.name == "StreamDeliveries":
            # Once past the gate, a valid request would never end.
            request.max_unacknowledged = 1_000_000
        path, kind = f"/{method.containing_service.full_name}/{method.name}", GetMessageClass(method.output_type)
        codecs = {"request_serializer": type(request).SerializeToString, "response_deserializer": kind.FromString}
        try:
            if method.client_streaming:
                await channel.stream_unary(path, **codecs)([request])
            else:
                # A unary call is a stream of one response, and some streams never end.
                async with aclosing(channel.unary_stream(path, **codecs)(request)) as responses:
                    await anext(responses, None)
        except RepasseError as error:
            return error.code.name
        return "OK"

    async def walk(key, workspace=workspace):
        if transport == "HTTP":
            return {one: await post(stack, key, one, workspace) for one in filter(is_served_over_http, methods)}
        channel = stack.over(transport).connection(key).channel
        return {method: await call(channel, method, request_for(method, key, workspace)) for method in methods}

    return walk


async def post(stack, key, method, workspace):
    url = f"http://127.0.0.1:{stack.settings.http_port}/{method.containing_service.full_name}/{method.name}"
    sent = {"json": request_for(method, key, workspace), "headers": {"Authorization": f"Bearer {key}"}}
    async with aiohttp.request("POST", url, **sent) as response:
        return "OK" if response.status == 200 else (await response.json())["code"].upper()


async def test_http_serves_no_internal_rpc_and_no_stream_even_to_the_service_token(stack, methods, workspace):
    others = [method for method in methods if not is_served_over_http(method)]
    assert {await post(stack, KEYS["service_token"], method, workspace) for method in others} == {"UNIMPLEMENTED"}


def test_reflection_shows_every_rpc_of_the_contracts(methods):
    contracts = (Path(__file__).parents[2] / "protos").rglob("*.proto")
    declared = [name for path in contracts for name in re.findall(r"^ +rpc (\w+)", path.read_text("utf-8"), re.M)]
    assert sorted(method.name for method in methods) == sorted(declared)
    assert sorted(" ".join(ADDED_BY_ROLE.values()).split()) == sorted(
        one.name for one in methods if not is_internal(one)
    )


@pytest.mark.parametrize("key", ["", "made-up", "rpk.office.made-up"])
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


def test_every_public_rpc_declares_its_role(methods):
    assert [each.name for each in methods if not (is_internal(each) or each.GetOptions().Extensions[least_role])] == []


@pytest.mark.parametrize("role", ADDED_BY_ROLE)
async def test_each_role_passes_at_exactly_the_rpcs_meant_for_it(stack, workspace, walk, role):
    roles = list(ADDED_BY_ROLE)
    allowed = {name for each in roles[: roles.index(role) + 1] for name in ADDED_BY_ROLE[each].split()}
    codes = await walk(ADMIN_KEY if role == "operator" else await key_of(stack, workspace, role))
    assert {method.name for method, code in codes.items() if code not in REFUSALS} == allowed & {
        method.name for method in codes
    }
    broken = "INTERNAL", "UNIMPLEMENTED", "DEADLINE_EXCEEDED"
    assert [method.name for method, code in codes.items() if code in broken] == []


async def test_an_attendant_reaches_nothing_of_the_sandbox(stack, workspace, walk):
    codes = await walk(await key_of(stack, workspace, "attendant"), f"{workspace}~sandbox")
    assert [method.name for method, code in codes.items() if code not in REFUSALS] == []


async def test_no_key_passes_at_an_rpc_that_declares_no_role(stack, workspace):
    with refused("ROLE_UNDECLARED"):
        await Authorizer(stack.settings, stack.peers.caller_of_key).admit(
            f"Bearer {ADMIN_KEY}", ROLE_UNSPECIFIED, workspace
        )


async def key_of(stack, workspace, role):
    return (await stack.config.CreateApiKey(CreateApiKeyRequest(workspace=workspace, role=f"ROLE_{role.upper()}"))).key
