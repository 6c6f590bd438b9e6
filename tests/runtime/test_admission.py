"""A flood's calls wait at the door while more are coming in."""

import asyncio
import random
import selectors

import pytest

from repasse.runtime import admission
from repasse.runtime.admission import FLOOD_CALLS, AdmissionControl


async def test_past_a_crowd_calls_wait_until_no_more_arrive_and_others_pass(monkeypatch):
    monkeypatch.setattr(admission, "_LONGEST_HOLD_SECONDS", 600)
    entrance, served, done, calls = AdmissionControl(), [], asyncio.Event(), []

    async def call(workspace, number):
        async def serve():
            served.append(number)
            await done.wait()

        await entrance.admit(workspace, serve)

    for number, workspace in enumerate(["flood", "flood~sandbox"] * 100 + ["quiet"]):
        calls.append(asyncio.create_task(call(workspace, number)))
        await asyncio.sleep(0)
    assert served == [*range(FLOOD_CALLS), 200]
    done.set()
    await asyncio.gather(*calls)
    assert served[FLOOD_CALLS + 1 :] == list(range(FLOOD_CALLS, 200))


class _Clockwork(selectors.DefaultSelector):
    """Its loop's clock jumps to the next timer, so no test waits, or depends on the machine's speed."""

    now = 0.0

    def select(self, timeout=None):
        self.now += timeout
        return []

    def loop(self):
        loop = asyncio.SelectorEventLoop(self)
        loop.time = lambda: self.now
        return loop


@pytest.mark.parametrize("rate", [50, 100, 200])
def test_a_busy_workspaces_steady_calls_are_not_taken_for_a_flood(rate):
    clock, entrance, chance, waits = _Clockwork(), AdmissionControl(), random.Random(1), []

    async def call(arrived):
        async def serve():
            waits.append(clock.now - arrived)
            await asyncio.sleep(4)

        await entrance.admit("busy", serve)

    async def traffic():
        async with asyncio.TaskGroup() as calls:
            for _ in range(10 * rate):
                await asyncio.sleep(chance.expovariate(rate))
                calls.create_task(call(clock.now))

    with asyncio.Runner(loop_factory=clock.loop) as runner:
        runner.run(traffic())
    assert max(waits) < 0.03


async def test_calls_that_are_stored_and_only_wait_are_no_flood():
    entrance, done = AdmissionControl(), asyncio.Event()

    async def serve():
        admission.stop_counting()
        await done.wait()

    calls = [asyncio.create_task(entrance.admit("busy", serve)) for _ in range(3 * FLOOD_CALLS)]
    await asyncio.sleep(0)
    assert entrance.hold is None
    done.set()
    await asyncio.gather(*calls)
