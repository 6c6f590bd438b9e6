"""Background jobs: leases, attempts and fair shares, on each database."""

import asyncio
from collections import Counter

import pytest

from repasse.router import jobs, tables
from repasse.router.runner import SLOTS_EACH, JobFailed, JobKind, Runner
from repasse.router.service import MIGRATIONS
from repasse.runtime.database import open_database
from repasse.runtime.database.queries import insert_into
from repasse.runtime.settings import Settings
from tests.support.waiting import eventually


@pytest.fixture
async def database(new_storage):
    async with open_database(Settings(**new_storage()), "router", MIGRATIONS) as database:
        yield database


async def add(database, workspace="w", kind="test"):
    table, values = jobs.new_row(workspace, kind, "subject", 0)
    await database.run(insert_into(table), **values)
    return values["id"]


async def run_until_none_is_left(database, work, attempts):
    runner = Runner(database, {"test": JobKind(work, seconds=30, attempts=attempts, first_wait=0)})

    async def none_is_left():
        await runner.poll()
        return [row["kind"] for row in await database.rows(tables.jobs.select())] == ["of a later release"]

    await add(database, kind="of a later release")
    await eventually(none_is_left)
    await runner.stop()


async def test_each_piece_of_a_job_gets_its_attempts_and_no_more(database):
    seen = []

    async def work(job):
        seen.append(job.attempts)
        if len(seen) == 2:
            return True
        raise JobFailed("no")

    await add(database)
    await run_until_none_is_left(database, work, attempts=3)
    assert seen == [1, 2, 1, 2, 3]


async def test_a_job_has_one_holder_until_its_lease_expires(database):
    id_ = await add(database)
    expired = await jobs.take(database, id_, -1)
    holder = await jobs.take(database, id_, 60_000_000)
    await jobs.put_off(database, expired, 0, 0)
    assert (holder.attempts, await jobs.take(database, id_, 1)) == (2, None)
    await jobs.end(database, expired)
    assert len(await database.rows(tables.jobs.select())) == 1


async def test_a_flood_leaves_places_for_others_and_a_stop_gives_the_jobs_back(database):
    started = Counter()

    async def work(job):
        started[job.workspace] += 1
        await asyncio.Future()

    for workspace in ["flood"] * 80 + ["quiet"]:
        await add(database, workspace)
    runner = Runner(database, {"test": JobKind(work, seconds=30, attempts=1)})
    polling = asyncio.create_task(runner.poll())

    async def all_started():
        return started == {"flood": SLOTS_EACH, "quiet": 1}

    await eventually(all_started)
    polling.cancel()
    await runner.stop()
    assert len(await jobs.due(database, ["test"], 100)) == 81
    assert {row["attempts"] for row in await database.rows(tables.jobs.select())} == {0}
