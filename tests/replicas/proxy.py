"""A gRPC proxy on loopback that can hold a unary call, so that a test can kill its caller at that very point."""

import asyncio

import grpc


class Proxy(grpc.GenericRpcHandler):
    def __init__(self, target):
        self._target, self._traps = target, {}

    async def __aenter__(self):
        self._channel = grpc.aio.insecure_channel(self._target)
        self._server = grpc.aio.server(handlers=[self])
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        await self._server.start()
        return self

    async def __aexit__(self, *error):
        await self._server.stop(None)
        await self._channel.close()

    def swallow(self, rpc, *, forward):
        """The next call of `rpc` never returns. With `forward` it takes effect. Gives an event, set once it is held."""
        self._traps[rpc] = forward, asyncio.Event()
        return self._traps[rpc][1]

    def service(self, details):
        async def relay(request, context):
            forward, held = self._traps.pop(details.method.rpartition("/")[2], (True, None))
            if forward:
                key = [(name, value) for name, value in context.invocation_metadata() if name == "authorization"]
                try:
                    response = await self._channel.unary_unary(details.method)(request, metadata=key)
                except grpc.aio.AioRpcError as error:
                    await context.abort(error.code(), error.details(), tuple(error.trailing_metadata()))
            if held:
                held.set()
                await asyncio.Future()
            return response

        return grpc.unary_unary_rpc_method_handler(relay)
