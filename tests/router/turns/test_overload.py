"""Bounded work, bounded backlog, and stopping without losing either."""

import asyncio

import pytest

from repasse.runtime.errors import ResourceExhausted, Unavailable
from repasse.v1.turn_pb2 import FAILURE_REASON_UNAVAILABLE
from tests.router.office import Hold, Offices, agent, remarks, said, sales, seconds, status
from tests.support.ports import free_port
from tests.support.waiting import eventually

pytestmark = pytest.mark.one_database


async def test_a_full_backlog_refuses_new_messages_before_storing_anything(services, new_storage, model):
    async with services(**new_storage(), max_unanswered_messages=3) as stack:
        office, other = await Offices(stack)(agent("Ana")), await Offices(stack)(agent("Bia"))
        model.play(Ana=(working := Hold()))
        accepted = [await office.enqueue(address=f"c{number}", request_id=f"r{number}") for number in range(3)]
        with pytest.raises(ResourceExhausted) as refusal:
            await office.enqueue(address="c3")
        assert (refusal.value.reason, refusal.value.retry_after) == ("BACKLOG_FULL", 1)
        assert len((await office.ListContacts()).contacts) == 3
        assert (await office.enqueue(address="c0", request_id="r0")).duplicate
        assert status(await other.send()) == "completed"
        working.release()
        await asyncio.gather(*map(office.outcome, accepted))
        await asyncio.sleep(refusal.value.retry_after)
        assert status(await office.send(address="c3")) == "completed"


async def test_a_busy_workspace_leaves_room_for_another(services, new_storage, model):
    async with services(**new_storage(), max_turns_in_flight=4) as stack:
        busy, other = await Offices(stack)(agent("Ana")), await Offices(stack)(agent("Bia"))
        model.play(Ana=(working := Hold()))
        accepted = [await busy.enqueue(address=f"c{number}") for number in range(10)]
        for _ in range(3):
            await working.reached()
        assert said(await other.send()) == [("Bia", "ok")]
        assert len(model.calls_of("Ana")) == 3
        working.release()
        assert {status(await busy.outcome(one)) for one in accepted} == {"completed"}


async def test_a_turn_cut_short_by_a_stop_is_finished_after_the_next_start(services, new_storage, model):
    storage = new_storage()
    model.play(Ana=[working := Hold(), "depois"])
    async with services(**storage, lease_seconds=600) as stack:
        office = await Offices(stack)(agent("Ana"))
        accepted = await office.enqueue()
        await working.reached()
    async with services(**storage) as stack:
        turn = await office.on(stack).outcome(accepted)
    assert (said(turn), len(remarks(turn, "restart"))) == ([("Ana", "depois")], 1)


async def test_an_unreachable_executor_fails_the_turn_only_at_the_deadline(services, tmp_path, model):
    nowhere = f"127.0.0.1:{free_port()}"
    async with services(data_dir=tmp_path, executor_address=nowhere, turn_deadline_seconds=0.5) as stack:
        office = await Offices(stack)(
            sales(follow_ups=[{"stages": ["Triagem"], "after": seconds(1), "move_to": "SDR"}])
        )
        turn = await office.send()
        assert (turn.error.reason, turn.replies[0].text[:8]) == (FAILURE_REASON_UNAVAILABLE, "Desculpe")
        with pytest.raises(Unavailable):
            await office.DraftInstruction()

        async def followed_up():
            return await office.stage() == "SDR"

        await eventually(followed_up)
