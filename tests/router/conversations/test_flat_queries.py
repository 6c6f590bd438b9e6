"""The queries that run all the time read no more as the tables grow."""

import json

import asyncpg
import pytest

from repasse.router.deliveries import storage as deliveries
from repasse.runtime.database import Queries
from repasse.runtime.database.postgresql import _COMPILER
from tests.support.stack import running

_FILL = """
    INSERT INTO router_deliveries (id, workspace, conversation_id, channel, sequence, offer_at, body)
    SELECT 'd' || n, 'w', 'c' || n, CASE WHEN n % 5000 = 0 THEN 'whatsapp' ELSE 'undrained' END, n, n, ''
    FROM generate_series({}, {}) n; ANALYZE
"""
# A connection is undrained in one workspace, and a backend in the other.
_FILL_CONNECTIONS = """
    INSERT INTO router_deliveries (id, workspace, conversation_id, connection, channel, sequence, offer_at, body)
    SELECT w || n, w, w || n, c, concat_ws(' VIA ', 'whatsapp', nullif(c, '')), 9e15 + n, n, ''
    FROM generate_series({}, {}) n, (VALUES ('x', 'undrained'), ('y', '')) AS sides (w, c); ANALYZE
"""


class Explained(Queries):
    """Counts the blocks that a statement reads, under the plan that a prepared statement settles on."""

    compiler, update_and_insert, announce = _COMPILER, None, None

    def __init__(self, connection):
        self.blocks, self._connection = 0, connection

    async def _fetch(self, sql, arguments):
        values = ", ".join(map(repr, arguments))
        await self._connection.execute(f"BEGIN; PREPARE watched AS {sql}")
        explain = "EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) EXECUTE watched" + (f"({values})" if values else "")
        plan = json.loads(await self._connection.fetchval(explain))[0]["Plan"]
        await self._connection.execute("ROLLBACK; DEALLOCATE watched")
        self.blocks = plan["Shared Hit Blocks"] + plan["Shared Read Blocks"]
        return [(0,)] if not values else []


@pytest.mark.parametrize("plans", ["force_generic_plan", "force_custom_plan"])
async def test_the_outboxs_poll_and_gauge_are_flat_beside_an_undrained_channel(postgres, tmp_path, plans):
    url = postgres.new_database()
    async with running(["router"], database_url=url):
        pass
    connection = await asyncpg.connect(url, server_settings={"plan_cache_mode": plans})
    explained, blocks = Explained(connection), []
    for first, last in ((1, 5_000), (5_001, 50_000)):
        await connection.execute(_FILL.format(first, last))
        blocks.append([])
        for channel, most in (("whatsapp", 1), ("quiet", 100), ("", 10)):
            await deliveries.offer(explained, deliveries.StreamOptions("w", channel, "", 1, 2**62), most, last=False)
            blocks[-1].append(explained.blocks)
        await deliveries.oldest_age(explained)
        blocks[-1].append(explained.blocks)
    await connection.close()
    assert [large <= 1.5 * small + 5 for small, large in zip(*blocks, strict=True)] == [True] * 4, blocks


@pytest.mark.parametrize("plans", ["force_generic_plan", "force_custom_plan"])
async def test_the_poll_and_the_sweep_are_flat_beside_an_undrained_connection(postgres, plans):
    url = postgres.new_database()
    async with running(["router"], database_url=url):
        pass
    connection = await asyncpg.connect(url, server_settings={"plan_cache_mode": plans})
    explained, blocks = Explained(connection), []
    for first, last in ((1, 2_000), (2_001, 15_000)):
        await connection.execute(_FILL_CONNECTIONS.format(first, last))
        blocks.append([])
        for workspace, name in (("x", ""), ("x", "quiet"), ("x", "undrained"), ("y", "quiet")):
            for channel in ("", "whatsapp"):
                await deliveries.offer(
                    explained, deliveries.StreamOptions(workspace, channel, name, 1, 2**62), 10, last=False
                )
                blocks[-1].append(explained.blocks)
        await deliveries.of_connection(explained, "x", "undrained", 1, 10)
        blocks[-1].append(explained.blocks)
        await deliveries.poll(explained, ["x/undrained", "x/quiet", "y/"])
        blocks[-1].append(explained.blocks)
        await deliveries.hurry(explained, "x/undrained", 10**9)
        blocks[-1].append(explained.blocks)
        await anext(deliveries.connections(explained), None)
        blocks[-1].append(explained.blocks)
    await connection.close()
    assert all(large <= 1.5 * small + 5 for small, large in zip(*blocks, strict=True)), blocks
