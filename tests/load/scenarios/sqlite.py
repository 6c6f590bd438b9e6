"""CPU per turn on SQLite, with Repasse's services in one process."""

from tests.load.scenarios.cpu import compare


async def run(bench):
    return await compare(bench, [bench.repasse_together()], bench.sqlite_peers)
