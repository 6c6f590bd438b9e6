"""In a sandbox, a conversation's time can be skipped, and the router goes by its clock."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from repasse.runtime.errors import RepasseError
from repasse.v1.config_pb2 import PublishSandboxRequest
from tests.router.office import PHONE, Office, agent, prompt, remarks, said, sales, using

ZONE = ZoneInfo("America/Sao_Paulo")
CONTACT = {"address": PHONE}


def hours(count):
    return timedelta(hours=count)


async def twin_of(office, keep_follow_ups=True):
    request = PublishSandboxRequest(workspace=office.workspace, keep_follow_ups=keep_follow_ups)
    return Office(office.stack, (await office.stack.config.PublishSandbox(request)).sandbox, "")


def local(time):
    return f"{time.ToDatetime(UTC).astimezone(ZONE):%a %H}h"


@pytest.mark.parametrize("year", [2021, 2100])
async def test_follow_ups_hours_the_window_and_the_prompt_go_by_the_skipped_clock(open_office, model, year):
    opening = {"start": "09:00", "end": "18:00"}
    rules = [
        {
            "stages": ["Triagem"],
            "after": hours(2),
            "move_to": "SDR",
            "instruction": "Retome.",
            "allowed_hours": opening,
        },
        {"stages": ["SDR"], "after": hours(20), "move_to": "Closer", "instruction": "Insista."},
    ]
    twin = await twin_of(await open_office(sales(follow_ups=rules), time_zone=ZONE.key))
    await twin.SkipTime(contact=CONTACT, end_time=datetime(year, 3, 5, 17, tzinfo=ZONE))
    model.play(Sofia=using("add_note", "ok", text="Tem pressa."))
    id_ = (await twin.send()).conversation_id
    assert f"It is now Friday {year}-03-05 17:" in model.calls[0].situation

    model.play(Sofia="Ainda por aí?")
    assert not (await twin.SkipTime(conversation_id=id_, duration=hours(3))).turns
    skipped = await twin.SkipTime(conversation_id=id_, duration=hours(48))
    assert [(local(turn.end_time), said(turn), len(remarks(turn, "window_closed"))) for turn in skipped.turns] == [
        ("Sat 09h", [("Sofia", "Ainda por aí?")], 0),
        ("Sun 05h", [], 1),
    ]
    assert (local(skipped.time), await twin.stage()) == ("Sun 20h", "Closer")
    assert f'"on": "Friday {year}-03-05 17:' in model.calls[-1].situation
    await twin.send("voltei")
    assert f"Written on Sunday {year}-03-07 20:" in (last := prompt(model.calls[-1]))
    assert "1 day after the previous message" in last


async def test_reminders_are_set_and_sent_by_the_skipped_clock(open_office, model):
    twin = await twin_of(await open_office(agent("Sofia", may_schedule=True), time_zone=ZONE.key))
    await twin.SkipTime(contact=CONTACT, end_time=datetime(2021, 3, 5, 9, tzinfo=ZONE))
    model.play(Sofia=using("schedule_follow_up", "ok", at="2021-03-05 15:00", instruction="Lembre."))
    await twin.send()
    await twin.ScheduleFollowUp(contact=CONTACT, due_time=datetime(2021, 3, 5, 12, tzinfo=ZONE), instruction="Antes.")
    model.play()
    skipped = await twin.SkipTime(contact=CONTACT, end_time=datetime(2021, 3, 5, 20, tzinfo=ZONE))
    assert [local(turn.end_time) for turn in skipped.turns] == ["Fri 12h", "Fri 15h"]
    assert not skipped.conversation.scheduled_follow_ups and skipped.conversation.skipped.seconds < 0


async def test_a_persons_move_starts_a_follow_up_only_where_they_were_kept(open_office):
    office = await open_office(sales(follow_ups=[{"stages": ["Closer"], "after": hours(1), "instruction": "Retome."}]))
    for keep in (False, True):
        twin = await twin_of(office, keep)
        await twin.send(address=f"contact-{keep}")
        await twin.move("Closer", address=f"contact-{keep}")
        assert len((await twin.SkipTime(contact={"address": f"contact-{keep}"}, duration=hours(2))).turns) == keep


async def test_a_skip_that_is_cut_short_leaves_the_rest_to_the_next(open_office, monkeypatch):
    monkeypatch.setattr("repasse.router.sandbox.skip_time._MAX_TURNS", 1)
    first = {"stages": ["Triagem"], "after": hours(1), "move_to": "SDR"}
    twin = await twin_of(
        await open_office(sales(follow_ups=[first, {**first, "stages": ["SDR"], "move_to": "Closer"}]))
    )
    await twin.send()
    for stage in ("SDR", "Closer"):
        skipped = await twin.SkipTime(contact=CONTACT, duration=hours(1_000))
        assert (len(skipped.turns), skipped.cut_short, await twin.stage()) == (1, True, stage)


async def test_real_time_and_past_time_are_not_skipped(open_office):
    twin = await twin_of(office := await open_office(agent("Sofia")))
    await twin.send()
    for where, fields, words in [
        (office, {"contact": CONTACT, "duration": hours(1)}, "only in a sandbox"),
        (twin, {"contact": CONTACT, "end_time": datetime(2021, 3, 5, tzinfo=UTC)}, "already past"),
        (twin, {"contact": CONTACT, "end_time": datetime(9000, 3, 5, tzinfo=UTC)}, "2000 to 2199"),
        (twin, {"contact": CONTACT, "duration": hours(-1)}, "duration: is required"),
        (twin, {"contact": CONTACT, "duration": hours(20_000)}, "730 days"),
        (twin, {"duration": hours(1)}, "conversation_id: is required"),
        (twin, {"conversation_id": "conv_1", "duration": hours(1)}, "no conversation"),
    ]:
        with pytest.raises(RepasseError, match=words):
            await where.SkipTime(**fields)
