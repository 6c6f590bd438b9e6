"""What the business started is judged as a backend is offered it, and goes after replies."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from repasse.internal.v1.router_pb2 import SEND_CAUSE_SILENCE, SendConditions
from repasse.router.deliveries.rules import Verdict, verdict_on
from repasse.runtime.times import SECOND
from repasse.v1 import router_pb2 as pb
from tests.router.office import PHONE, Hold, Offices, agent, prompt

OTHER, THIRD = "5531977776666", "5531966665555"


async def notify(office, address):
    await office.RecordMessage(contact={"address": address}, text="Promoção", deliver=True)


async def opt_out(office, address):
    await office.UpdateContact(address=address, contact={"opted_out": True})


async def test_replies_go_first_and_an_opt_out_stops_only_what_was_written_before_it(open_office):
    office = await open_office(agent("Sofia"))
    for address in (PHONE, OTHER):
        await notify(office, address)
        await opt_out(office, address)
    await office.RecordMessage(contact={"address": OTHER}, text="Sua fatura", deliver=True)
    await office.outcome(await office.enqueue("Oi", THIRD))
    taken = await office.take(2, max_unacknowledged=1)
    assert [(one.reply.text, one.proactive) for one in taken] == [("ok", False), ("Sua fatura", True)]
    assert [message.withdrawn for message in await office.records("message")] == [True]


async def test_a_reminder_that_falls_due_in_a_pause_reaches_the_queue(open_office):
    office = await open_office(agent("Sofia"))
    about = {"conversation_id": (await office.send()).conversation_id}
    await office.PauseConversation(**about)
    await office.ScheduleFollowUp(**about, due_time=datetime.now(UTC), instruction="Lembre da consulta")
    await office.take(1)
    assert (await office.conversation()).waiting_reason == pb.WAITING_REASON_UNDELIVERABLE
    last = (await office.ListMessages(**about)).messages[-1]
    assert (last.text, last.delivery_state) == ("Lembre da consulta", pb.DELIVERY_STATE_FAILED)


@pytest.mark.one_database
async def test_follow_ups_that_fall_due_together_leave_the_slots_to_people_who_write(services, tmp_path, model):
    async with services(data_dir=tmp_path, max_turns_in_flight=4) as stack:
        office = await Offices(stack)(agent("Sofia"))
        model.play(Sofia=lambda call: hold(call) if "Lembre" in prompt(call) else "ok")
        hold, now = Hold(), datetime.now(UTC)
        for number in range(4):
            about = {"contact": {"address": f"visitor-{number}"}, "channel": "web"}
            await office.ScheduleFollowUp(**about, due_time=now, instruction="Lembre")
        await hold.reached()
        assert [reply.text for reply in (await office.send()).replies] == ["ok"]
        assert hold.calls.empty()
        hold.release()
        assert len(await office.take(4)) == 4


@pytest.mark.parametrize(
    ("hour", "blocks", "expected"),
    [(19, False, Verdict("send")), (21, False, Verdict("wait", 11 * 3_600 * SECOND)), (21, True, Verdict("withdraw"))],
)
def test_a_follow_up_that_is_late_for_its_hours_waits_for_the_next_unless_a_reply_would_too(hour, blocks, expected):
    now = int(datetime(2027, 3, 10, hour, tzinfo=UTC).timestamp()) * SECOND
    state = SimpleNamespace(
        now=now, pause_reason=0, paused=False, contact_sent_at=0, followed_up_move=1, pending=0, schedule=None
    )
    conditions = SendConditions(cause=SEND_CAUSE_SILENCE, hours={"start": "08:00", "end": "20:00"}, time_zone="UTC")
    assert verdict_on(conditions, 1, state, opted_out=False, blocks=blocks) == expected
