"""CPU per turn routed by the model, in new conversations."""

from contextlib import AsyncExitStack

from tests.load.meter import in_rounds


async def run(bench):
    together = bench.repasse_together(bench.postgres.new_database())
    return await compare(bench, [bench.repasse(), together], bench.postgres_peers)


async def compare(bench, own, peers):
    def conversations(name):
        return [f"contact-{name}-{number}" for number in range(bench.sizes.conversations)]

    async with AsyncExitStack() as stack:
        engines = [await stack.enter_async_context(start) for start in (*own, *map(bench.peer, peers))]
        for engine in engines:
            await engine.converse(["first"], 1)
            await engine.converse(conversations("warm"), 3)
        return await in_rounds(bench, [(engine, conversations) for engine in engines])
