"""A call means the same over gRPC and in process: its errors, limits, deadline and cancellation."""

import asyncio
from contextlib import aclosing, asynccontextmanager
from contextvars import ContextVar

import pytest

from repasse.runtime.auth import Authorizer
from repasse.runtime.errors import DeadlineExceeded, RepasseError, ResourceExhausted, Unavailable, Unimplemented
from repasse.runtime.rpc.handlers import Api
from repasse.runtime.rpc.server import Service, serving
from repasse.runtime.rpc.wire import MAX_VALUES, MESSAGE_BYTES
from repasse.runtime.settings import Settings
from repasse.v1 import router_pb2 as pb
from repasse.v1.crm_pb2 import ListTagsRequest
from tests.router.office import Hold, Model, Offices, agent, seconds, status
from tests.support.ports import free_port
from tests.support.refusals import refused
from tests.support.stack import KEYS, running

CALLERS_OWN = ContextVar("callers_own", default="")
SEND, FILE = pb.SendMessageRequest(workspace="w"), pb.GetMediaRequest(workspace="w")
PIECE = pb.UploadMediaRequest(workspace="w", content=b"x")


class Rpcs:
    """The router's RPCs, each of which runs the test's `serve`."""

    def __init__(self):
        self.started, self.cancelled = asyncio.Event(), asyncio.Event()

    def __getattr__(self, name):
        return lambda *arguments: self.serve(*arguments)

    async def hang(self, *_):
        self.started.set()
        try:
            await asyncio.Event().wait()
        finally:
            self.cancelled.set()

    async def send_one_and_hang(self, _):
        yield pb.GetMediaResponse()
        await self.hang()


def settings_for(transport, port):
    """A service whose address is set is called over gRPC, even on its own port."""
    return {"address": f"127.0.0.1:{port}"} if transport == "gRPC" else {}


@asynccontextmanager
async def served(rpcs, transport):
    found, port = [], free_port()

    @asynccontextmanager
    async def open_service(settings, peers):
        found.append(peers)
        yield Service([Api(pb.DESCRIPTOR.services_by_name["RouterService"], [rpcs], Authorizer(settings, None))])

    settings = Settings(**KEYS, shutdown_seconds=0, **settings_for(transport, port))
    async with serving([open_service], settings, "127.0.0.1", port):
        yield found[0]


@pytest.fixture
def rpcs():
    return Rpcs()


@pytest.fixture
async def peers(rpcs, transport):
    async with served(rpcs, transport) as peers:
        yield peers


async def test_the_handler_shares_neither_messages_nor_context_with_its_caller(rpcs, peers):
    async def serve(request):
        request.text = "changed"
        return pb.SendMessageResponse(turn={"id": f"<{CALLERS_OWN.get()}>"})

    rpcs.serve = serve
    CALLERS_OWN.set("secret")
    assert ((await peers.router.SendMessage(SEND)).turn.id, SEND.text) == ("<>", "")


async def test_a_refusal_arrives_whole_and_a_fault_keeps_its_details(rpcs, peers):
    async def serve(request):
        raise (
            ValueError("segredo")
            if request.text
            else ResourceExhausted("busy", reason="BUSY", violations=[("text", "long")], retry_after=2)
        )

    rpcs.serve = serve
    with refused("BUSY", "text") as caught:
        await peers.router.SendMessage(SEND)
    assert (type(caught.value), caught.value.retry_after, caught.value.from_a_service) == (ResourceExhausted, 2, True)
    with refused("INTERNAL") as caught:
        await peers.router.SendMessage(pb.SendMessageRequest(workspace="w", text="oi"))
    assert "segredo" not in caught.value.message
    with pytest.raises(Unimplemented):
        await peers.crm.ListTags(ListTagsRequest(workspace="w"))


async def test_messages_past_the_limits_are_refused_in_both_directions(rpcs, peers):
    async def serve(request):
        return pb.GetMediaResponse(content=bytes(MESSAGE_BYTES))

    rpcs.serve = serve
    with pytest.raises(ResourceExhausted):
        await peers.router.GetMedia(FILE)
    with pytest.raises(ResourceExhausted):
        await peers.router.UploadMedia(pb.UploadMediaRequest(workspace="w", content=bytes(MESSAGE_BYTES)))
    with pytest.raises(RepasseError, match="values, which is the limit"):
        await peers.router.AckDeliveries(pb.AckDeliveriesRequest(workspace="w", ids=["x"] * MAX_VALUES))


async def test_a_deadline_ends_the_call_though_its_handler_is_slow_to_stop(rpcs, peers):
    async def serve(request):
        try:
            await rpcs.hang()
        finally:
            await may_stop.wait()

    rpcs.serve, may_stop = serve, asyncio.Event()
    with pytest.raises(DeadlineExceeded) as caught:
        await peers.router.SendMessage(SEND, timeout=1)
    assert not caught.value.from_a_service
    await rpcs.cancelled.wait()
    may_stop.set()


async def test_a_streams_deadline_runs_while_nobody_reads(rpcs, peers):
    rpcs.serve = rpcs.send_one_and_hang
    stream = peers.router.GetMediaStream(FILE, timeout=1)
    await anext(stream)
    await rpcs.cancelled.wait()
    with pytest.raises(DeadlineExceeded):
        await anext(stream)


async def test_a_caller_that_leaves_cancels_the_handler(rpcs, peers):
    rpcs.serve = rpcs.hang
    calling = asyncio.ensure_future(peers.router.SendMessage(SEND, timeout=600))
    await rpcs.started.wait()
    calling.cancel()
    await rpcs.cancelled.wait()
    assert calling.cancelled()


async def test_closing_a_stream_cancels_the_handler(rpcs, peers):
    rpcs.serve = rpcs.send_one_and_hang
    async with aclosing(peers.router.GetMediaStream(FILE, timeout=600)) as stream:
        await anext(stream)
        await rpcs.started.wait()
    assert await rpcs.cancelled.wait()


async def test_a_stream_keeps_its_order_and_its_error_comes_last(rpcs, peers):
    async def serve(request):
        for number in range(50):
            yield pb.GetMediaResponse(content=bytes([number]))
        raise ResourceExhausted("no more", reason="ENDED")

    rpcs.serve, read = serve, b""
    with refused("ENDED"):
        async for piece in peers.router.GetMediaStream(FILE):
            read += piece.content
    assert read == bytes(range(50))


async def test_an_upload_arrives_whole_or_is_refused_midway(rpcs, peers):
    async def count(first, rest):
        return pb.UploadMediaResponse(media_id=str(1 + len([piece async for piece in rest])))

    async def refuse(first, rest):
        raise ResourceExhausted("too large", reason="TOO_LARGE")

    rpcs.serve = count
    assert (await peers.router.UploadMediaStream([PIECE] * 50)).media_id == "50"
    rpcs.serve = refuse
    with refused("TOO_LARGE"):
        await peers.router.UploadMediaStream([PIECE] * 50)


async def test_an_upload_whose_source_fails_raises_that_error_and_cancels_the_handler(rpcs, peers):
    async def pieces():
        yield PIECE
        await rpcs.started.wait()
        raise OSError("the download broke")

    rpcs.serve = rpcs.hang
    with pytest.raises(OSError, match="download broke"):
        await peers.router.UploadMediaStream(pieces())
    await rpcs.cancelled.wait()


async def test_a_stop_ends_the_calls_in_process(rpcs):
    rpcs.serve = rpcs.hang
    async with served(rpcs, "in process") as peers:
        calling = asyncio.ensure_future(peers.router.SendMessage(SEND, timeout=600))
        await rpcs.started.wait()
    with pytest.raises(Unavailable):
        await calling


@pytest.mark.parametrize("ending", ["pause", "timeout"])
async def test_a_turn_that_ends_early_cancels_its_model_call_through_the_executor(transport, tmp_path, ending):
    port = free_port()
    async with (
        Model() as model,
        running(port=port, data_dir=tmp_path, providers=model.providers, **settings_for(transport, port)) as stack,
    ):
        office = await Offices(stack)(agent("Ana", timeout=seconds(1 if ending == "timeout" else 600)))
        model.play(Ana=(held := Hold()))
        sending = office.start()
        call = await held.reached()
        if ending == "pause":
            await office.PauseConversation(conversation_id=(await office.conversation()).id)
        await call.cancelled.wait()
        assert status(await sending) == {"pause": "paused", "timeout": "failed"}[ending]
