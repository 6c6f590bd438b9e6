"""A loopback TCP relay that can be cut, to stand for a network."""

import asyncio
from contextlib import asynccontextmanager, contextmanager, suppress


class Relay:
    def __init__(self, port):
        self._port, self._writers, self._is_cut = port, set(), False

    @contextmanager
    def cut(self):
        """Breaks the open connections, and until it is left, each new one."""
        self._is_cut = True
        for writer in self._writers:
            writer.transport.abort()
        try:
            yield
        finally:
            self._is_cut = False

    async def serve(self, reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
        self._writers |= {writer, far_writer}
        if self._is_cut:
            # The reader may already hold a request, which must not get through.
            writer.transport.abort()
            far_writer.transport.abort()
            return
        await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))

    async def _copy(self, reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65_536):
                writer.write(data)
                await writer.drain()
        writer.close()
        self._writers.discard(writer)


@asynccontextmanager
async def relay_to(address):
    relay = Relay(int(address.rpartition(":")[2]))
    async with await asyncio.start_server(relay.serve, "127.0.0.1", 0) as server:
        relay.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        try:
            yield relay
        finally:
            with relay.cut():
                pass
