"""What the client repeats and what it does not, against a server that fails on cue."""

from contextlib import aclosing

import pytest

from repasse.client import Client, InvalidArgument, ResourceExhausted, Unauthenticated, Unavailable, pages
from repasse.client.retries import is_safe_to_repeat
from repasse.v1 import config_pb2, crm_pb2, router_pb2
from repasse.v1.router_pb2 import Delivery, SendMessageResponse, StreamDeliveriesResponse, StreamMessageResponse
from repasse.v1.turn_pb2 import TrailStep, Turn
from tests.support.ports import free_port
from tests.support.refusals import refused
from tests.support.stack import ADMIN_KEY

DOWN = Unavailable("restarting")
ANSWER = SendMessageResponse(turn=Turn(id="t1"))


async def test_a_message_is_repeated_under_one_request_id(server, client):
    server.script = [DOWN, DOWN, ANSWER]
    assert (await client.send("w", "oi", contact="55")).id == "t1"
    first, *repeats = server.requests
    assert first.request_id and first.contact.address == "55"
    assert repeats == [first, first]


async def test_a_request_sent_twice_on_purpose_is_two_messages(server, client):
    server.script = [ANSWER]
    request = router_pb2.SendMessageRequest(workspace="w", text="sim")
    await client.router.SendMessage(request)
    await client.router.SendMessage(request)
    assert len({sent.request_id for sent in server.requests}) == 2
    assert request.request_id == ""


async def test_the_callers_request_id_is_kept(server, client):
    server.script = [ANSWER]
    await client.send("w", "oi", request_id="wamid.1")
    assert server.requests[0].request_id == "wamid.1"


async def test_a_call_that_would_take_effect_twice_is_not_repeated(server, client):
    server.script = [DOWN, config_pb2.CreateApiKeyResponse()]
    with pytest.raises(Unavailable, match="restarting"):
        await client.config.CreateApiKey(config_pb2.CreateApiKeyRequest(workspace="w"))
    assert len(server.requests) == 1


def test_these_are_all_the_calls_that_are_not_repeated():
    """A new RPC lands here until someone decides whether it is safe."""
    services = [s for module in (config_pb2, crm_pb2, router_pb2) for s in module.DESCRIPTOR.services_by_name.values()]
    unsafe = {method.name for service in services for method in service.methods if not is_safe_to_repeat(method.name)}
    assert unsafe == {
        *("CreateWorkspace", "CreateApiKey", "RotateApiKey", "UpdateDraft", "Publish", "Rollback", "UpdateContact"),
        *("StreamDeliveries", "StreamEvents", "UploadMediaStream", "SkipTime", "DeleteWorkspace"),
    }


async def test_a_refusal_is_raised_at_once_with_its_reason_and_fields(server, client):
    server.script = [InvalidArgument("bad", reason="INVALID_FILE", violations=[("text", "is required")]), ANSWER]
    with pytest.raises(InvalidArgument) as refused:
        await client.send("w", "")
    assert (refused.value.reason, refused.value.violations) == ("INVALID_FILE", [("text", "is required")])
    assert len(server.requests) == 1


async def test_an_overloaded_server_is_given_the_time_that_it_asks_for(server, client):
    server.script = [ResourceExhausted("full", retry_after=0.5), ANSWER]
    await client.send("w", "oi", timeout=60)
    assert server.times[1] - server.times[0] >= 0.5


async def test_a_wait_longer_than_the_deadline_is_not_begun(server, client):
    server.script = [ResourceExhausted("full", retry_after=3600), ANSWER]
    with pytest.raises(ResourceExhausted) as refused:
        await client.send("w", "oi")
    assert refused.value.retry_after == 3600


async def test_one_deadline_covers_every_try(server, client):
    server.script = [ANSWER, DOWN]
    await client.send("w", "connect first")
    with pytest.raises(Unavailable):
        await client.send("w", "oi", timeout=0.5)
    assert all(seconds < 0.6 for seconds in server.deadlines[1:])


async def test_a_turn_gets_a_longer_deadline_than_a_look_up(server, client):
    server.script = [ANSWER, crm_pb2.GetContactResponse()]
    await client.send("w", "oi")
    await client.crm.GetContact(crm_pb2.GetContactRequest())
    assert server.deadlines == [pytest.approx(600, rel=0.1), pytest.approx(30, abs=10)]


async def test_retries_can_be_switched_off(server):
    server.script = [DOWN, ANSWER]
    async with Client(server.address, "key", retry=False) as client:
        with pytest.raises(Unavailable):
            await client.send("w", "oi")


async def test_a_cut_turn_stream_goes_on_to_its_outcome(server, client):
    step, turn = TrailStep(agent="Ana"), Turn(id="t1")
    server.script = [[StreamMessageResponse(step=step), DOWN], StreamMessageResponse(turn=turn)]
    assert [event async for event in client.stream("w", "oi")] == [step, turn]
    assert server.requests[0] == server.requests[1]


async def test_a_cut_export_fails_instead_of_repeating_its_records(server, client):
    record = router_pb2.ExportContactResponse(contact=crm_pb2.Contact(id="c1"))
    server.script = [DOWN, [record, DOWN], record]
    seen = []
    with pytest.raises(Unavailable):
        async for received in client.router.ExportContact(router_pb2.ExportContactRequest()):
            seen.append(received)
    assert seen == [record]


async def test_deliveries_outlive_their_stream_but_not_their_key(server, client):
    first, second = (StreamDeliveriesResponse(delivery=Delivery(id=name)) for name in "ab")
    server.script = [[first, DOWN], DOWN, [], [second], Unauthenticated("revoked")]
    seen = []
    with pytest.raises(Unauthenticated):
        async with aclosing(client.deliveries("w")) as deliveries:
            async for delivery in deliveries:
                seen.append(delivery.id)
    assert seen == ["a", "b"]


async def test_pages_follows_the_tokens_and_leaves_the_request_alone(server, client):
    server.script = [crm_pb2.ListTagsResponse(tags=["a"], next_page_token="2"), crm_pb2.ListTagsResponse(tags=["b"])]
    request = crm_pb2.ListTagsRequest(workspace="w")
    assert [tag async for page in pages(client.crm.ListTags, request) for tag in page.tags] == ["a", "b"]
    assert [sent.page_token for sent in server.requests] == ["", "2"]
    assert request.page_token == ""


async def test_an_address_that_never_answered_is_named_instead_of_waited_for():
    address = f"127.0.0.1:{free_port()}"
    async with Client(address, "key", connect_timeout=0.2) as client:
        with pytest.raises(Unavailable, match=f"nothing answers at {address}") as failure:
            await client.send("w", "oi")
    assert failure.value.reason == "UNREACHABLE"


async def test_the_address_and_the_key_come_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("REPASSE_ROUTER_ADDRESS", server.address)
    monkeypatch.setenv("REPASSE_ADDRESS", f"127.0.0.1:{free_port()}")
    monkeypatch.setenv("REPASSE_API_KEY", "rpk.w.pasted\n")
    server.script = [ANSWER]
    async with Client() as client:
        await client.send("w", "oi")
    assert server.keys == ["Bearer rpk.w.pasted"]


def test_a_key_that_was_copied_badly_is_refused_in_words():
    with pytest.raises(Unauthenticated, match="copy it again"):
        Client("127.0.0.1:9", "rpk.w.abc…")


async def test_a_client_with_another_key_borrows_the_connections(client, server):
    server.script = [router_pb2.AckDeliveriesResponse()]
    async with client.with_key(" another\n") as other:
        await other.ack("office", "1")
        await client.ack("office", "2")
    await client.ack("office", "3")
    assert server.keys == ["Bearer another", f"Bearer {ADMIN_KEY}", f"Bearer {ADMIN_KEY}"]
    with refused("KEY_INVALID"):
        client.with_key("chave-inválida")
