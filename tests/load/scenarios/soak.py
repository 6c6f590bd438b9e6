"""The steady load for much longer, to see where memory settles."""

from dataclasses import replace

from tests.load.scenarios import steady


async def run(bench):
    return await steady.run(replace(bench, sizes=replace(bench.sizes, steady_seconds=bench.sizes.soak_seconds)))
