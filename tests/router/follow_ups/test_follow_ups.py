"""After a silence, the deal moves and the new stage's agent writes."""

import asyncio
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from repasse.router.follow_ups.rules import defer
from repasse.runtime.times import SECOND
from repasse.v1.crm_pb2 import ACTOR_KIND_FOLLOW_UP
from repasse.v1.router_pb2 import NOTICE_KIND_TURN_FAILED, NOTICE_KIND_WINDOW_CLOSED
from repasse.v1.workspace_pb2 import AllowedHours
from tests.router.office import BROKEN, Hold, Offices, agent, prompt, remarks, sales, seconds, using, workflow
from tests.support.waiting import eventually


def rule(**fields):
    return {"stages": ["Triagem"], "after": seconds(1), "move_to": "Closer", "instruction": "Retome.", **fields}


async def settled(office):
    """Waits until a follow-up's turn has ended, and no other is planned."""

    async def check():
        turns = [turn for turn in await office.records("turn") if remarks(turn, "follow_up")]
        return not (await office.conversation()).HasField("follow_up_time") and turns

    return await eventually(check)


async def test_the_deal_moves_and_the_new_stages_agent_writes_once(open_office, model):
    office = await open_office(sales(follow_ups=[rule(instruction="Retome em {{deal.stage}}.")]))
    model.play(Aurora="Ainda por aí?")
    await office.send()
    (delivery,) = await office.take(1)
    assert (delivery.reply.agent, delivery.reply.text, await office.stage()) == ("Aurora", "Ainda por aí?", "Closer")
    assert "Retome em Closer." in prompt(model.calls[1])
    assert (await office.records("move"))[-1].actor.kind == ACTOR_KIND_FOLLOW_UP
    assert len(await settled(office)) == 1
    assert await office.history() == ["oi", "ok", "Ainda por aí?"]


async def test_follow_ups_chain_and_one_with_no_instruction_only_moves(open_office, model):
    rules = [rule(move_to="SDR"), rule(stages=["SDR"], move_to="Desqualificado", instruction="")]
    office = await open_office(sales(follow_ups=rules))
    await office.send()

    async def lost():
        return await office.stage() == "Desqualificado"

    await eventually(lost)
    assert (len(model.calls), len(await office.records("delivery"))) == (2, 1)


async def test_one_that_moves_nothing_fires_once_for_each_silence(open_office):
    office = await open_office(sales(follow_ups=[rule(move_to="")]))
    for silences in (1, 2):
        await office.send()
        await office.take(1)
        assert len(await settled(office)) == silences


@pytest.mark.one_database
async def test_the_contact_writing_discards_a_follow_up_in_flight(open_office, model):
    office = await open_office(sales(follow_ups=[rule()]))
    model.play(Aurora=(writing := Hold("Ainda por aí?")))
    await office.send("m1")
    call = await writing.reached()
    await office.send("m2")
    await call.cancelled.wait()
    await office.PauseConversation(conversation_id=(await office.conversation()).id)
    assert (await office.history(), await office.stage()) == (["m1", "ok", "m2", "ok"], "Triagem")


@pytest.mark.parametrize(("move_to", "moved"), [("Closer", "Desqualificado"), ("Closer", "Closer"), ("", "SDR")])
async def test_a_move_while_it_is_being_written_drops_it_whole(open_office, model, move_to, moved):
    office = await open_office(sales(follow_ups=[rule(move_to=move_to)], output_key="dito"))
    model.play(Sofia=["ok", writing := Hold(using("add_tag", "Ainda por aí?", tag="Cobrado"))], Aurora=writing)
    await office.send()
    await writing.reached()
    await office.move(moved)
    writing.release()
    await settled(office)
    assert (await office.records("delivery"), await office.stage()) == ([], moved)
    assert ((await office.contact()).tags, (await office.conversation()).outputs) == ([], {"dito": "ok"})


@pytest.mark.one_database
async def test_a_workflow_follows_up_and_its_input_schema_has_no_message_to_refuse(open_office, model):
    fields = {"funnel": "Comercial", "follow_ups": [rule()], "input_schema": '{"type": "object"}'}
    office = await open_office(workflow("sequential", "Fila", agent("Um"), agent("Dois"), **fields))
    model.play(Dois=["ok", "Ainda por aí?"])
    await office.send("{}")
    (delivery,) = await office.take(1)
    assert (delivery.reply.agent, delivery.reply.text, await office.stage()) == ("Dois", "Ainda por aí?", "Closer")


@pytest.mark.one_database
async def test_a_contact_who_went_on_in_another_channel_is_followed_up_there(open_office):
    office = await open_office(sales(follow_ups=[rule(after=seconds(2))]))
    await office.send()
    await office.send(channel="instagram")
    (delivery,) = await office.take(1)
    assert (delivery.channel, await office.records("delivery")) == ("instagram", [])


async def test_a_persons_move_starts_the_new_stages_follow_up(open_office):
    office = await open_office(sales(follow_ups=[rule(stages=["SDR"])]))
    await office.send()
    await office.move("SDR")
    assert (await office.take(1))[0].reply.agent == "Aurora"


@pytest.mark.one_database
async def test_past_the_window_the_backend_gets_a_notice_in_place_of_text(open_office, model):
    office = await open_office(sales(follow_ups=[rule()]))
    await office.send(sent_at=datetime.now(UTC) - timedelta(hours=25))
    notice = (await office.take(1))[0].notice
    assert (notice.kind, notice.stage, await office.stage()) == (NOTICE_KIND_WINDOW_CLOSED, "Closer", "Closer")
    assert model.callers == ["Sofia"]


@pytest.mark.one_database
async def test_a_channel_with_no_window_gets_the_text(open_office):
    office = await open_office(sales(follow_ups=[rule()]))
    await office.send(sent_at=datetime.now(UTC) - timedelta(hours=25), channel="sms")
    assert (await office.take(1))[0].reply.text == "ok"


@pytest.mark.one_database
async def test_a_failed_follow_up_tells_the_backend_and_not_the_contact(open_office, model):
    office = await open_office(sales(follow_ups=[rule()]))
    model.play(Sofia=["ok", BROKEN], Aurora=BROKEN)
    await office.send()
    await settled(office)
    assert [delivery.notice.kind for delivery in await office.records("delivery")] == [NOTICE_KIND_TURN_FAILED]
    assert await office.stage() == "Triagem"


@pytest.mark.one_database
async def test_it_is_deferred_into_the_allowed_hours_of_the_workspaces_zone(open_office):
    opens = (datetime.now(ZoneInfo("Asia/Tokyo")) + timedelta(hours=3)).replace(second=0, microsecond=0)
    hours = {"start": f"{opens:%H:%M}", "end": f"{opens + timedelta(hours=1):%H:%M}"}
    office = await open_office(sales(follow_ups=[rule(allowed_hours=hours)]), time_zone="Asia/Tokyo")
    await office.send()
    assert (await office.conversation()).follow_up_time.ToDatetime(UTC) == opens


@pytest.mark.parametrize(
    ("hours", "due", "expected"),
    [
        ({"start": "08:00", "end": "20:00"}, "2027-03-10 12:00", "2027-03-10 12:00"),
        ({"start": "08:00", "end": "20:00"}, "2027-03-10 20:00", "2027-03-11 08:00"),
        ({"start": "22:00", "end": "02:00"}, "2027-03-10 01:00", "2027-03-10 01:00"),
        ({"start": "08:00", "end": "20:00", "days": [1, 2, 3, 4, 5]}, "2027-03-12 21:00", "2027-03-15 08:00"),
        ({"start": "08:00", "end": "20:00"}, "2027-03-13 21:00", "2027-03-14 08:00"),
        ({"start": "02:15", "end": "02:45"}, "2027-03-14 01:00", "2027-03-15 02:15"),
        ({"start": "02:30", "end": "04:00"}, "2027-03-14 01:00", "2027-03-14 03:00"),
        ({"start": "01:00", "end": "02:30"}, "2027-03-14 03:10", "2027-03-15 01:00"),
    ],
    ids=[
        "within",
        "at closing",
        "past midnight",
        "over a weekend",
        "over a change of clocks",
        "all skipped",
        "start skipped",
        "end skipped",
    ],
)
def test_deferring(hours, due, expected):
    zone = ZoneInfo("America/New_York")
    due, expected = (
        int(datetime.fromisoformat(at).replace(tzinfo=zone).timestamp()) * SECOND for at in (due, expected)
    )
    assert defer(due, AllowedHours(**hours), zone) == expected


async def test_a_move_just_before_follow_ups_are_turned_on_starts_one(services, tmp_path, model):
    async with services(data_dir=tmp_path, lease_seconds=1) as stack:
        office = await Offices(stack)(sales())
        await office.send()
        await office.move("SDR")
        await asyncio.sleep(1)  # So that the move is seen while there are none.
        await office.publish(sales(follow_ups=[rule(stages=["SDR"])]))
        assert (await office.take(1))[0].reply.agent == "Aurora"
