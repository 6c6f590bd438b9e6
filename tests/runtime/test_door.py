"""A flood's calls wait at the door while more are coming in."""

import asyncio

from repasse.runtime import door
from repasse.runtime.door import CROWD, Door


async def test_past_a_crowd_calls_wait_until_no_more_arrive_and_others_pass(monkeypatch):
    monkeypatch.setattr(door, "_LONGEST_HOLD_SECONDS", 600)
    entrance, served, done, calls = Door(), [], asyncio.Event(), []

    async def call(workspace, number):
        async def serve():
            served.append(number)
            await done.wait()

        await entrance.let_in(workspace, serve)

    for number, workspace in enumerate(["flood", "flood~sandbox"] * 100 + ["quiet"]):
        calls.append(asyncio.create_task(call(workspace, number)))
        await asyncio.sleep(0)
    assert served == [*range(CROWD), 200]
    done.set()
    await asyncio.gather(*calls)
    assert served[CROWD + 1 :] == list(range(CROWD, 200))
