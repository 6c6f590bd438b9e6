"""Background jobs: leases, fences, attempts, order and fair shares, on each database."""

import asyncio
from collections import Counter

import pytest

from repasse.router.service import MIGRATIONS
from repasse.router.tables import JOBS
from repasse.runtime.database import open_database
from repasse.runtime.jobs import JobFailed, JobKind, Postponed, Runner
from repasse.runtime.settings import Settings
from tests.support.waiting import eventually


@pytest.fixture
async def database(new_storage):
    async with open_database(Settings(**new_storage()), "router", MIGRATIONS) as database:
        yield database


@pytest.fixture
async def start(database):
    runners = []

    async def start(work, lease=60, **kind):
        runners.append(runner := Runner(database, JOBS, lease, slots=16, each=8))
        runner.register("test", JobKind(work, seconds=30, first_wait=0, **kind))
        await runner.poll()
        return runner

    yield start
    for runner in runners:
        await runner.stop()


def claim(database, lease=60):
    return JOBS.claim(database, "w", ["test"], lease)


async def left(database):
    return {row["id"]: row["attempts"] for row in await database.rows(JOBS.table.select())}


async def test_each_piece_of_a_job_gets_its_attempts_and_waiting_spends_none(database, start):
    seen = []

    async def work(job):
        seen.append(job.attempts)
        if len(seen) == 2:
            raise Postponed(0)
        if len(seen) == 3:
            return 0
        raise JobFailed("no")

    await JOBS.add(database, "job", "w", "test")
    await JOBS.add(database, "other", "w", "another runner's")
    runner = await start(work, attempts=3)

    async def is_given_up():
        await runner.poll()
        return await left(database) == {"other": 0}

    await eventually(is_given_up)
    assert seen == [1, 2, 2, 1, 2, 3]


async def test_only_the_latest_claim_can_change_a_job_even_one_that_was_added_again(database):
    await JOBS.add(database, "job", "w", "test")
    first = await claim(database, -1)
    await JOBS.cancel(database, "job")
    await JOBS.add(database, "job", "w", "test")
    second = await claim(database, -1)
    holder = await claim(database)
    for stale in (first, second):
        assert not await JOBS.renew(database, stale, 0)
        assert not await JOBS.save(database, stale, b"stale")
        assert not await JOBS.postpone(database, stale, 0, 0)
        assert not await JOBS.finish(database, stale)
    assert (holder.attempts, await claim(database)) == (2, None)
    assert await JOBS.finish(database, holder)


async def test_jobs_with_one_key_run_one_at_a_time_in_order(database):
    for id_, position in (("a2", 2), ("a1", 1), ("a3", 2), ("b", 3)):
        await JOBS.add(database, id_, "w", "test", ordering_key=id_[0], position=position)
    claimed = {job.id: job for job in await asyncio.gather(*(claim(database) for _ in range(6))) if job}
    assert sorted(claimed) == ["a1", "b"]
    await JOBS.postpone(database, claimed["a1"], 0, 1)
    order = []
    while job := await claim(database):
        order.append((job.id, job.attempts))
        await JOBS.finish(database, job)
    assert order == [("a1", 2), ("a2", 1), ("a3", 1)]


async def test_a_lease_is_renewed_while_the_work_runs_and_the_work_stops_once_the_job_is_gone(database, start):
    began, stopped = asyncio.Event(), asyncio.Event()

    async def work(job):
        began.set()
        try:
            await asyncio.Future()
        finally:
            stopped.set()

    async def lease_end():
        return (await database.one(JOBS.table.select()))["due_at"]

    async def was_renewed():
        return await lease_end() > first

    await JOBS.add(database, "job", "w", "test")
    await start(work, lease=0.6)
    await began.wait()
    first = await lease_end()
    await eventually(was_renewed)
    await JOBS.cancel(database, "job")
    await asyncio.wait_for(stopped.wait(), 20)


async def test_a_flood_leaves_slots_for_others_and_a_stop_gives_the_jobs_back(database, start):
    started = Counter()

    async def work(job):
        started[job.workspace] += 1
        await asyncio.Future()

    async def all_started():
        return started == {"flood": 8, "quiet": 1}

    for number, workspace in enumerate(["flood"] * 80 + ["quiet"]):
        await JOBS.add(database, str(number), workspace, "test")
    runner = await start(work)
    await eventually(all_started)
    await runner.stop()
    assert list((await left(database)).values()) == [0] * 81
