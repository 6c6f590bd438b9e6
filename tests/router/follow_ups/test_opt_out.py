"""Leaving a contact in peace: opt-outs, silence, and the reminders that an agent sets."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from tests.router.office import BROKEN, PHONE, Hold, agent, calling, sales, seconds, status, using
from tests.support.waiting import eventually

RULE = {"stages": ["Triagem"], "after": seconds(3_600), "instruction": "Retome."}


async def budget(office):
    """Whether the contact has opted out, and whether a follow-up is planned."""
    return (await office.contact()).opted_out, (await office.conversation()).HasField("follow_up_time")


async def test_a_thumbs_up_may_get_silence_for_one_call(open_team_on_each_api, model):
    office = await open_team_on_each_api(agent("Sofia", may_stay_silent=True))
    model.play(Sofia=calling("stay_silent"))
    turn = await office.send("👍")
    assert (status(turn), list(turn.replies), len(model.calls)) == ("completed", [], 1)


@pytest.mark.parametrize(
    ("text", "stops"), [("PARE", True), ("pare de me mandar mensagem", True), ("quero parar de pagar", False)]
)
async def test_a_stop_word_ends_follow_ups_and_is_still_answered(open_team, text, stops):
    office = await open_team(sales(follow_ups=[RULE]))
    await office.send()
    assert (await office.send(text)).replies
    assert await budget(office) == (stops, not stops)


async def test_an_agent_opts_out_whoever_asks_in_other_words_until_a_backend_clears_it(open_team, model):
    office = await open_team(sales(follow_ups=[RULE]))
    model.play(Sofia=[calling("opt_out"), "Combinado."])
    assert (await office.send("chega, me deixa em paz")).replies[0].text == "Combinado."
    await office.send()
    assert await budget(office) == (True, False)
    assert (await office.records("contact"))[0].opted_out
    await office.UpdateContact(address=PHONE, update_mask={"paths": ["opted_out"]})
    await office.send()
    assert await budget(office) == (False, True)


async def test_a_stop_word_counts_though_its_turn_fails_is_paused_or_is_merged(open_team, model):
    office = await open_team(agent("Sofia"))
    model.play(Sofia=BROKEN)
    assert status(await office.send("PARE", "fails")) == "failed"
    await office.RecordMessage(contact={"address": "paused"}, text="Olá", pause=True)
    assert status(await office.send("PARE", "paused")) == "paused"
    model.play(Sofia=[hold := Hold(), "ok"])
    await office.enqueue("oi", "merged")
    await hold.reached()
    stop, _ = await office.enqueue("PARE", "merged"), await office.enqueue("obrigada", "merged")
    hold.release()
    assert status(await office.outcome(stop)) == "merged"
    assert [(await office.contact(address)).opted_out for address in ("fails", "paused", "merged")] == [True] * 3


@pytest.mark.parametrize("dated", [False, True])
async def test_an_opt_out_stops_the_follow_up_that_is_being_written(open_team, model, dated):
    office = await open_team(sales(follow_ups=[] if dated else [RULE | {"after": seconds(0.1), "move_to": "SDR"}]))
    model.play(Sofia=["ok", hold := Hold("Ainda está aí?")])
    await office.send()
    if dated:
        await office.ScheduleFollowUp(contact={"address": PHONE}, due_time=datetime.now(UTC), instruction="Lembre.")
    await hold.reached()
    await office.UpdateContact(address=PHONE, contact={"opted_out": True})
    hold.release()

    async def has_ended():
        return len(await office.records("turn")) == 2

    await eventually(has_ended)
    conversation = await office.conversation()
    missed = (await office.ListMessages(conversation_id=conversation.id)).messages[2:]
    assert ["has opted out" in one.delivery_detail for one in missed] == [True] * dated
    assert (bool(conversation.waiting_reason), await office.stage()) == (dated, "Triagem")


async def test_an_agent_sets_a_reminder_in_local_time(open_team, model):
    office = await open_team(agent("Sofia", may_schedule=True), time_zone="America/Manaus")
    due = datetime(datetime.now(UTC).year + 1, 6, 1, 9, 30, tzinfo=ZoneInfo("America/Manaus"))
    model.play(Sofia=using("schedule_follow_up", "ok", at=f"{due:%Y-%m-%d %H:%M}", instruction="Lembre da consulta."))
    await office.send()
    (set_,) = (await office.conversation()).scheduled_follow_ups
    assert (set_.due_time.ToDatetime(UTC), set_.instruction, set_.agent) == (due, "Lembre da consulta.", "Sofia")


async def test_an_agents_opt_out_stands_though_its_turn_then_fails(open_team, model):
    office = await open_team(agent("Sofia"))
    model.play(Sofia=using("opt_out", BROKEN))
    assert status(await office.send("chega, me deixa em paz")) == "failed"
    assert (await office.contact()).opted_out


async def test_an_agent_promises_no_reminder_to_a_contact_who_opted_out(open_team, model):
    office = await open_team(agent("Sofia", may_schedule=True))
    await office.send("PARE")
    model.play(Sofia=using("schedule_follow_up", "ok", at=f"{datetime.now(UTC).year + 1}-06-01 09:30", instruction="x"))
    await office.send("me lembra?")
    assert "promise none" in model.calls[-1].tool_results[0]
