import asyncio
import time
from pathlib import Path

import pytest
from sqlalchemy import BigInteger, Column, MetaData, Table, Text, bindparam, select, update

from repasse.runtime.database import NOW, among, greatest, insert, open_database
from repasse.runtime.settings import Settings

REVISIONS = Path(__file__).with_name("revisions")
things = Table("things", MetaData(), Column("id", Text, primary_key=True), Column("size", BigInteger))


@pytest.fixture
def settings(new_storage):
    return Settings(**new_storage(tables=False))


@pytest.fixture
async def database(settings):
    async with open_database(settings, "test", REVISIONS) as database:
        yield database


async def sizes(database):
    return {row["id"]: row["size"] for row in await database.rows(select(things))}


async def test_parameters_fill_bindparams_or_else_columns(database):
    await database.run(insert(things), id="a", size=1)
    await database.run(insert(things), id="b")
    await database.run(update(things).where(things.c.id == bindparam("id")), id="b", size=2**40)
    assert await sizes(database) == {"a": 1, "b": 2**40}


async def test_an_upsert_reads_the_same_on_both_databases(database):
    larger = insert(things).on_conflict_do_update(
        index_elements=["id"], set_={"size": greatest(things.c.size, bindparam("least"))}
    )
    for least in (5, 7, 6):
        await database.run(larger, id="a", least=least)
    assert await sizes(database) == {"a": 7}
    assert await database.row(insert(things).on_conflict_do_nothing().returning(things.c.id), id="a") is None


@pytest.mark.parametrize("wanted", [[], ["a"], ["a", "ç'", "missing"]])
async def test_a_list_is_one_parameter(database, wanted):
    for name in ("a", "b", "ç'"):
        await database.run(insert(things), id=name)
    rows = await database.rows(select(things.c.id).where(among(things.c.id, "ids")), ids=wanted)
    assert {row["id"] for row in rows} == set(wanted) - {"missing"}


async def test_the_clock_counts_microseconds_since_the_epoch(database):
    before = time.time_ns() // 1000
    assert before - 1 <= (await database.one(select(NOW)))[0] <= time.time_ns() // 1000 + 1


async def test_a_cancelled_transaction_leaves_nothing(database):
    written = asyncio.Event()

    async def write():
        async with database.transaction() as transaction:
            await transaction.run(insert(things), id="a")
            written.set()
            await asyncio.Event().wait()

    task = asyncio.create_task(write())
    await written.wait()
    task.cancel()
    await asyncio.wait([task])
    assert await sizes(database) == {}
