"""Kept connections to MCP servers, one for each workspace and address."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from contextvars import Context
from importlib import import_module
from typing import TYPE_CHECKING

from ....runtime.cache import Cache
from ....runtime.outside.failures import CallFailed, failure_of
from ...models.dialogue import Json
from .mcp_types import Address, Listing, McpResult

if TYPE_CHECKING:
    from mcp import Client

IDLE_SECONDS = 300
LISTING_SECONDS = 10
_CACHED_CHARS = 32_000_000
# An outage is remembered for this many times as long as it took to find, so a server that hangs delays few runs.
_OUTAGE_FACTOR = 3


class McpServers:
    """Both methods raise CallFailed, whose text may quote the server."""

    def __init__(self, allowed_hosts: Collection[str]) -> None:
        self._allowed_hosts = allowed_hosts
        self._kept: dict[Address, _Connection] = {}
        self._open: set[_Connection] = set()
        """Those that are kept, and those that are retired but have not closed yet."""
        self._listings = Cache(self._list, size=_CACHED_CHARS, seconds=LISTING_SECONDS, weigh=_chars_in)
        self._outages: dict[Address, tuple[float, str]] = {}

    async def listing(self, address: Address) -> Listing:
        now = time.monotonic()
        self._outages = {key: outage for key, outage in self._outages.items() if outage[0] > now}
        if address in self._outages:
            raise CallFailed(self._outages[address][1])
        return await self._listings.get(address)

    async def call(self, address: Address, name: str, arguments: Json, idempotency_key: str) -> McpResult:
        from . import mcp_client

        async def attempt() -> McpResult:
            async with self._client(address) as client:
                return await mcp_client.call_tool(client, name, arguments, idempotency_key)

        async with _bounded(address):
            try:
                return await attempt()
            except Exception as error:
                if not mcp_client.was_not_run(error):
                    raise
            return await attempt()

    async def close(self) -> None:
        for connection in self._open:
            connection.close()
        await asyncio.gather(*(connection.owner for connection in self._open), return_exceptions=True)

    async def _list(self, address: Address) -> Listing:
        # Most teams use no MCP server, and the SDK takes long enough to import to stall every other run.
        await asyncio.to_thread(import_module, "mcp")
        from . import mcp_client

        async def attempt() -> Listing:
            async with self._client(address) as client:
                return await mcp_client.list_tools(client)

        start, was_kept = time.monotonic(), address in self._kept
        try:
            async with _bounded(address):
                try:
                    return await attempt()
                except Exception:
                    # A kept connection may have died while it was idle.
                    if not was_kept:
                        raise
                return await attempt()
        except CallFailed as failure:
            self._retire(self._kept.get(address))
            self._listings.forget(address)
            now = time.monotonic()
            self._outages[address] = now + _OUTAGE_FACTOR * (now - start), str(failure)
            raise

    @asynccontextmanager
    async def _client(self, address: Address) -> AsyncIterator["Client"]:
        connection = self._kept.get(address)
        if connection is None or connection.owner.done():
            self._retire(connection)
            connection = self._kept[address] = _Connection(address, self._allowed_hosts)
            self._open.add(connection)
            connection.owner.add_done_callback(lambda _: self._open.discard(connection))
        connection.users += 1
        if connection.idle_timer:
            connection.idle_timer.cancel()
        try:
            yield await asyncio.shield(connection.ready)
        except Exception:
            self._retire(connection)
            raise
        finally:
            connection.users -= 1
            if not connection.users:
                wait = IDLE_SECONDS if self._kept.get(address) is connection else 0
                connection.idle_timer = asyncio.get_running_loop().call_later(wait, self._retire, connection)

    def _retire(self, connection: "_Connection | None") -> None:
        """Nothing new uses the connection, and it closes once the calls in flight have ended."""
        if connection is None:
            return
        if self._kept.get(connection.address) is connection:
            del self._kept[connection.address]
        if not connection.users:
            connection.close()


def _chars_in(listing: Listing) -> int:
    return 1_000 + len(listing.instructions) + sum(tool.chars for tool in listing.tools)


class _Connection:
    def __init__(self, address: Address, allowed_hosts: Collection[str]) -> None:
        self.address = address
        self.users = 0
        self.idle_timer: asyncio.TimerHandle | None = None
        self.ready: asyncio.Future[Client] = asyncio.Future()
        # The SDK wants a client entered and left by one task. It is shared, so it takes nothing of a run's context.
        self.owner = asyncio.create_task(self._own(allowed_hosts), context=Context())
        self._closing = False

    def close(self) -> None:
        # A second cancellation would cut short the stopping of a stdio server's process.
        if not self._closing:
            self._closing = True
            self.owner.cancel()

    async def _own(self, allowed_hosts: Collection[str]) -> None:
        from . import mcp_client

        try:
            async with mcp_client.connect(self.address, allowed_hosts) as client:
                self.ready.set_result(client)
                await asyncio.Event().wait()
        except Exception as error:
            if not self.ready.done():
                self.ready.set_exception(error)
                self.ready.exception()  # Marks it as seen: whoever waited for it may have gone.


@asynccontextmanager
async def _bounded(address: Address) -> AsyncIterator[None]:
    from . import mcp_client

    try:
        async with asyncio.timeout(address.seconds):
            yield
    except Exception as error:
        refusal = mcp_client.refusal_in(error)
        raise (CallFailed(f"it answered: {refusal}") if refusal else failure_of(error, address.seconds)) from None
