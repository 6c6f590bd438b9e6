import time

import grpc
import pytest
from google.protobuf.message_factory import GetMessageClass

from repasse.client import Client
from repasse.v1 import config_pb2, crm_pb2, router_pb2
from tests.support.stack import ADMIN_KEY

_METHODS = {
    f"/{service.full_name}/{method.name}": method
    for module in (config_pb2, crm_pb2, router_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}


class ScriptedServer(grpc.GenericRpcHandler):
    """Answers any public RPC with the next item of `script`: a response, an error, or a list of them for a stream."""

    def __init__(self):
        self.script, self.requests, self.times, self.deadlines, self.keys = [], [], [], [], []

    def service(self, details):
        if not (method := _METHODS.get(details.method)):
            return None

        async def stream(request, context):
            self.requests.append(request)
            self.times.append(time.monotonic())
            self.deadlines.append(context.time_remaining())
            self.keys.append(dict(context.invocation_metadata())["authorization"])
            answer = self.script.pop(0) if len(self.script) > 1 else self.script[0]
            for item in answer if isinstance(answer, list) else [answer]:
                if isinstance(item, Exception):
                    await context.abort_with_status(item.to_status())
                yield item

        # On the wire, a unary response is a stream of one.
        request_type = GetMessageClass(method.input_type)
        return grpc.unary_stream_rpc_method_handler(stream, request_type.FromString, lambda m: m.SerializeToString())


@pytest.fixture
async def server():
    scripted = ScriptedServer()
    listener = grpc.aio.server(handlers=[scripted])
    scripted.address = f"127.0.0.1:{listener.add_insecure_port('127.0.0.1:0')}"
    await listener.start()
    yield scripted
    await listener.stop(None)


@pytest.fixture
async def client(server):
    async with Client(server.address, ADMIN_KEY) as client:
        yield client
