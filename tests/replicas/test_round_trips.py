"""What a turn costs in round trips to PostgreSQL, counted on the wire, for all four services together.

Nothing here depends on the machine's speed: background chores run, and caches age, only when a test lets time pass.
"""

import asyncio
import itertools
import time
from contextlib import suppress
from urllib.parse import urlsplit

import pytest

from repasse.client import Client
from repasse.crm.storage import usual_tags
from repasse.router.conversations import resolver as directory
from repasse.router.turns import backlog
from repasse.router.usage import ledger
from repasse.runtime import cache
from repasse.runtime.database import postgresql
from repasse.runtime.rpc import peers
from repasse.runtime.tasks import Tasks
from repasse.v1.config_pb2 import CreateApiKeyRequest
from tests.router.conversations.test_connections import connections
from tests.router.office import Offices, agent, status, triage, using
from tests.support.stack import running

HOUR = 3_600


class Counter:
    """A TCP proxy. A client waits for the server after each Query, Sync or Flush that it sends."""

    def __init__(self, port):
        self.trips, self._port = 0, port

    async def serve(self, reader, writer):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self._port)
        back = asyncio.create_task(self._copy(from_server, writer))
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            kind = b""  # The first message has none.
            while True:
                size = await reader.readexactly(4)
                to_server.write(kind + size + await reader.readexactly(int.from_bytes(size) - 4))
                self.trips += kind in (b"Q", b"S", b"H")
                kind = await reader.readexactly(1)
        back.cancel()
        to_server.close()

    async def _copy(self, reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65_536):
                writer.write(data)
        writer.close()


class Clock:
    """Stands in for `time`, and for `Tasks.every`."""

    def __init__(self):
        self._start, self._milliseconds, self._chores = time.monotonic(), 0, []

    def monotonic(self):
        return self._start + self._milliseconds / 1_000

    def every(self, seconds, work):
        # Only the loops that keep caches fresh ever run. Some others wait for news that would never come.
        if getattr(work, "__name__", "") in ("recheck", "recount", "watch_caps"):
            self._chores.append((work, round(seconds * 1_000)))

    async def let_pass(self, milliseconds):
        for _ in range(milliseconds):
            self._milliseconds += 1
            for chore, period in self._chores:
                if self._milliseconds % period == 0:
                    await chore()


@pytest.fixture(scope="module")
def clock():
    clock = Clock()
    with pytest.MonkeyPatch.context() as patch:
        for module in cache, peers, backlog, directory, ledger, usual_tags:
            patch.setattr(module, "time", clock)
        patch.setattr(Tasks, "every", clock.every)
        patch.setattr(postgresql, "_CHECK_SECONDS", HOUR)
        yield clock


@pytest.fixture(scope="module")
async def counted(postgres, model_server, clock):
    counter = Counter(postgres.port)
    proxy = await asyncio.start_server(counter.serve, "127.0.0.1", 0)
    url = f"postgresql://repasse@127.0.0.1:{proxy.sockets[0].getsockname()[1]}{urlsplit(postgres.new_database()).path}"
    settings = {"database_url": f"{url}?sslmode=disable", "database_connections": 2, "lease_seconds": HOUR}
    async with running(providers=model_server.providers, **settings) as stack:
        team = triage(agent("Sofia"), agent("Aurora"), funnel="Comercial", shortcuts={"keywords": True}, debounce={})
        team.sub_agents[0].act_when.keywords.append("oi")
        workspace = (await Offices(stack)(team)).workspace
        connected = (await Offices(stack)(team, connections=connections("vendas"))).workspace
        key, its_key = [
            (await stack.config.CreateApiKey(CreateApiKeyRequest(workspace=each))).key
            for each in (workspace, connected)
        ]
        async with Client(stack.address, key) as client:

            async def trips(address, connection=""):
                caller, to = (client.with_key(its_key), connected) if connection else (client, workspace)
                before = counter.trips
                turn = await caller.send(to, "oi", contact=address, connection=connection)
                assert status(turn) == "completed"
                return counter.trips - before

            yield trips
    proxy.close()


async def least(trips, addresses):
    """A statement's first use on a connection prepares it, which adds to the first counts."""
    return min([await trips(address) for address in addresses])


async def test_a_warm_turn(counted, model):
    assert 0 < await least(counted, ["warm"] * 4) <= 10


async def test_a_turn_with_a_crm_change(counted, model):
    stages = itertools.cycle(["SDR", "Triagem"])
    model.answer = lambda call: "ok" if call.tool_results else using("move_deal", "ok", stage=next(stages))(call)
    assert 10 < await least(counted, ["moved"] * 4) <= 20


async def test_a_new_contacts_turn(counted, model):
    assert 10 < await least(counted, [f"new-{number}" for number in range(4)]) <= 26


async def test_a_connection_costs_a_turn_nothing(counted, model):
    assert 0 < min([await counted("warm", "vendas") for _ in range(4)]) <= 10
    assert 10 < min([await counted(f"new-{number}", "vendas") for number in range(4)]) <= 26


async def test_a_turn_after_a_quiet_second_costs_no_more_than_a_warm_one(counted, clock, model):
    warm = await least(counted, ["quiet"] * 4)

    async def after_a_silence(address):
        await clock.let_pass(1_050)  # Longer than any cache is trusted.
        return await counted(address)

    assert await least(after_a_silence, ["quiet"] * 4) == warm
