"""Worker processes: their limits, their shares and their ends."""

import asyncio
import os
import re
import signal
import sys

import psutil
import pytest

from repasse.runtime.errors import ResourceExhausted
from repasse.runtime.workers import pool
from repasse.runtime.workers.pool import OverLimit, Workers
from tests.support.workers import is_gone, until, workers

ENDLESS = re.search, r"^(\w+ ?)*$", "a" * 60 + "!"


@pytest.fixture
def jobs(monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 5)
    return Workers("jobs", slots=2, megabytes=128, max_waiting=1)


async def worker_of(jobs):
    return psutil.Process(await jobs.run("a", 5, os.getpid))


async def test_a_worker_starts_with_its_first_job_and_outlives_an_error(jobs):
    before = workers()
    worker = await worker_of(jobs)
    with pytest.raises(ValueError, match="invalid literal"):
        await jobs.run("a", 5, int, "x")
    assert await jobs.run("b", 5, print, "not an answer") is None
    assert (await worker_of(jobs), workers() - before) == (worker, {worker})


@pytest.mark.parametrize(
    ("seconds", "job", "limit"),
    [
        (0.05, ENDLESS, "the limit of 0.05 s"),
        (5, (bytearray, 200_000_000), "the limit of 128 MB"),
        (5, (os._exit, 7), "exit code 7"),
    ],
)
async def test_a_job_past_a_limit_loses_its_worker_and_the_next_is_served(jobs, seconds, job, limit):
    worker = await worker_of(jobs)
    with pytest.raises(OverLimit, match=limit):
        await jobs.run("a", seconds, *job)
    assert is_gone(worker)
    assert await jobs.run("a", 5, abs, -1) == 1


async def test_a_job_that_hangs_without_computing_is_ended_too(jobs, monkeypatch):
    worker = await worker_of(jobs)
    monkeypatch.setattr(pool, "_START_SECONDS", 0)
    with pytest.raises(OverLimit):
        await jobs.run("a", 0.01, signal.pause)
    await until(lambda: is_gone(worker))


async def test_a_held_job_makes_only_its_workspace_wait_and_dies_with_its_caller(jobs):
    worker = await worker_of(jobs)
    held = asyncio.create_task(jobs.run("a", 60, signal.pause))
    behind = asyncio.create_task(jobs.run("a~sandbox", 5, abs, -1))
    await asyncio.sleep(0)
    with pytest.raises(ResourceExhausted):
        await jobs.run("a", 5, abs, -1)
    assert await jobs.run("b", 5, abs, -2) == 2
    assert (held.done(), behind.done()) == (False, False)
    held.cancel()
    assert await behind == 1
    await until(lambda: not worker.is_running())


async def test_a_worker_that_died_while_idle_costs_no_job(jobs):
    (await worker_of(jobs)).kill()
    assert await jobs.run("a", 5, abs, -1) == 1


async def test_an_idle_worker_ends(jobs, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.05)
    worker = await worker_of(jobs)
    await until(lambda: not worker.is_running())


async def test_a_busy_worker_dies_with_a_parent_that_is_killed():
    job = "import os, re; print(os.getpid(), flush=True); re.search('^(a+)*$', 'a' * 60 + '!')"
    program = (
        "import asyncio; from repasse.runtime.workers.pool import Workers; "
        f"asyncio.run(Workers('jobs', slots=1, megabytes=128).run('a', 100, exec, {job!r}))"
    )
    parent = await asyncio.create_subprocess_exec(sys.executable, "-c", program, stderr=asyncio.subprocess.PIPE)
    worker = psutil.Process(int(await parent.stderr.readline()))
    parent.kill()
    await until(lambda: is_gone(worker))
    await parent.wait()
