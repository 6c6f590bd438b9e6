"""A backup reads every service's rows as of one instant, though on SQLite each has a file of its own."""

import asyncio

from sqlalchemy import func, select

from repasse.cli.backups.services import database_of
from repasse.crm.storage.tables import events as crm
from repasse.router.tables import events as router
from repasse.runtime.database import insert, long_transactions
from repasse.runtime.settings import Settings
from tests.support.waiting import Background

TABLES = {"crm": crm.heads, "router": router.heads}


async def test_what_one_service_wrote_after_another_is_never_seen_without_it(new_storage):
    settings, seen = Settings(**new_storage()), set()
    async with database_of(settings, "crm") as first, database_of(settings, "router") as second, Background() as tasks:

        async def write():
            for number in range(10**9):
                for database, table in zip((first, second), TABLES.values(), strict=True):
                    await database.run(insert(table), workspace=str(number))

        tasks.start(write())
        while len(seen) < 20:
            async with long_transactions(settings, list(TABLES), writes=False) as sources:
                counts = []
                for name, table in TABLES.items():
                    counts += await sources[name].one(select(func.count()).select_from(table))
                    await asyncio.sleep(0.01)
            assert counts[0] - counts[1] in (0, 1)
            seen.add(counts[0])
