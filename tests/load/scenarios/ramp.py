"""The highest steady rate that one router answers, and what PostgreSQL spends on it."""

import asyncpg

from tests.load.meter import totals
from tests.load.scenarios.steady import load

MAX_OWN_MS = 1_000
"""A rate holds if every message is answered, and the engine's own time stays under this at p99."""


async def run(bench):
    sizes, rows = bench.sizes, []
    async with bench.repasse() as engine:
        await engine.converse(["first"], 1)
        async with bench.model.taking(sizes.ramp_model_seconds):
            for rate in sizes.ramp_rates:
                rows.append(await _step(bench, engine, rate))
                if not rows[-1]["holds"]:
                    break
    return rows


async def _step(bench, engine, rate):
    sizes = bench.sizes
    before = await totals(bench, engine) | await _written(engine)
    summary = await load(bench, engine, rate, sizes.ramp_seconds, sizes.ramp_conversations)
    after = await totals(bench, engine) | await _written(engine)
    own_ms = {name: ms - 2 * sizes.ramp_model_seconds * 1000 for name, ms in summary["latency_ms"].items()}
    return {
        "rate": rate,
        "own_ms": own_ms,
        "holds": summary["answered"] == summary["sent"] and own_ms["p99"] < MAX_OWN_MS,
        **{name: (after[name] - before[name]) / summary["sent"] for name in after},
    }


async def _written(engine):
    connection = await asyncpg.connect(engine.database_url)
    try:
        log, stored = await connection.fetchrow(
            "SELECT pg_wal_lsn_diff(pg_current_wal_lsn(), '0/0'), pg_database_size(current_database())"
        )
    finally:
        await connection.close()
    return {"log_kb": float(log) / 1000, "stored_kb": stored / 1000}
