"""Fair shares, and caches bounded by weight."""

import asyncio

import pytest

from repasse.runtime.cache import Cache
from repasse.runtime.errors import ResourceExhausted
from repasse.runtime.fair_limiter import FairLimiter


async def test_a_free_place_goes_to_the_workspace_that_holds_fewest_and_a_full_queue_is_refused():
    shares, order, done = FairLimiter("jobs", slots=2, each=2, max_waiting=3), [], asyncio.Semaphore(0)

    async def work(workspace):
        async with shares.slot(workspace):
            order.append(workspace)
            await done.acquire()

    tasks = [asyncio.create_task(work(name)) for name in ("a", "a", "a", "a~sandbox", "a", "b")]
    await asyncio.sleep(0)
    with pytest.raises(ResourceExhausted, match="3 jobs waiting"):
        await work("a")
    tasks.pop(2).cancel()
    for _ in tasks:
        done.release()
    await asyncio.gather(*tasks)
    assert order[:3] == ["a", "a", "b"]
    assert sorted(order[3:]) == ["a", "a~sandbox"]


async def test_a_cache_drops_the_least_recently_used_until_the_rest_fits():
    async def load(key):
        return "x" * key

    cache = Cache(load, size=10, weigh=len)
    for key in (4, 3, 4, 5):
        await cache.get(key)
    assert [key in cache for key in (3, 4, 5)] == [False, True, True]
