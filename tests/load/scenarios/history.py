"""CPU per turn routed by the model, in long conversations. Every engine's prompts are cut to Repasse's window."""

import asyncio
from contextlib import AsyncExitStack

from tests.load.copies import settle
from tests.load.meter import in_rounds
from tests.load.workload import WINDOW


async def run(bench):
    sizes = bench.sizes
    # Each length has a database of its own, so that a query that scans a whole table would show.
    starts = [(bench.repasse(), turns) for turns in (sizes.short_history, sizes.long_history, sizes.longest_history)]
    starts += [(bench.peer(peer, WINDOW), sizes.long_history) for peer in bench.postgres_peers]

    def conversations(name):
        return [f"contact-{name}-{number}" for number in range(sizes.conversations)]

    async def prepare(engine, turns):
        await engine.converse(["source"], turns)
        await engine.copy("source", conversations("long"))
        await settle(engine.database_url)
        await engine.converse(conversations("long"), 1)

    async with AsyncExitStack() as stack:
        engines = [(await stack.enter_async_context(start), turns) for start, turns in starts]
        await asyncio.gather(*(prepare(engine, turns) for engine, turns in engines))
        rows = await in_rounds(bench, [(engine, lambda _: conversations("long")) for engine, _ in engines])
    return [{**row, "history": turns} for row, (_, turns) in zip(rows, engines, strict=True)]
