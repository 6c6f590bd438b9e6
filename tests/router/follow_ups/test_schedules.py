"""Dated follow-ups, hand-backs, and waking silent conversations."""

from datetime import UTC, datetime

import pytest

from repasse.runtime.errors import AlreadyExists, FailedPrecondition, InvalidArgument
from repasse.v1.router_pb2 import NOTICE_KIND_FOLLOW_UP_MISSED, NOTICE_KIND_WINDOW_CLOSED
from tests.router.office import BROKEN, PHONE, Hold, agent, calling, prompt, sales, seconds, status
from tests.support.fake_model import Answer
from tests.support.storage import sql

RULE = {"stages": ["Triagem"], "after": seconds(1), "instruction": "Retome."}


def after(count):
    return datetime.now(UTC) + seconds(count)


def remind(office, at, **fields):
    return office.ScheduleFollowUp(
        **{"contact": {"address": PHONE}, "due_time": at, "instruction": "Lembre.", **fields}
    )


async def test_a_message_neither_cancels_one_nor_lets_it_be_sent_twice(open_office, model):
    office = await open_office(agent("Sofia"))
    await office.send()
    model.play(Sofia=[hold := Hold(), "ok", "Sua consulta é amanhã."])
    at = after(0)
    first = await remind(office, at, request_id="r")
    await hold.reached()
    await office.send("outra coisa")
    (delivery,) = await office.take(1)
    assert (delivery.reply.text, "Lembre." in prompt(model.calls[-1])) == ("Sua consulta é amanhã.", True)
    assert (await remind(office, at, request_id="r")).follow_up.id == first.follow_up.id
    assert not (await office.conversation()).scheduled_follow_ups


async def test_they_are_listed_soonest_first_bounded_and_can_be_cancelled(open_team):
    office = await open_team(agent("Sofia"))
    made = [(await remind(office, after(3_600 - number), request_id=f"r{number}")) for number in range(20)]
    with pytest.raises(FailedPrecondition, match="at most 20"):
        await remind(office, after(60))
    with pytest.raises(AlreadyExists):
        await remind(office, after(60), request_id="r0")
    await office.CancelFollowUp(conversation_id=made[0].conversation_id, id=made[0].follow_up.id)
    (exported,) = await office.records("conversation")
    assert list(exported.scheduled_follow_ups) == [each.follow_up for each in made[:0:-1]]


@pytest.mark.parametrize(
    "fields", [{"due_time": None}, {"due_time": after(-3_600)}, {"due_time": after(1e8)}, {"instruction": " "}]
)
async def test_a_faulty_one_is_refused(open_team, fields):
    office = await open_team(agent("Sofia"))
    with pytest.raises(InvalidArgument, match=next(iter(fields))):
        await remind(office, after(60), **fields)


async def test_past_the_window_or_while_paused_the_backend_is_told_instead(open_team, model):
    office = await open_team(agent("Sofia"))
    made = await remind(office, after(0))
    (closed,) = await office.take(1)
    await office.PauseConversation(conversation_id=made.conversation_id)
    await remind(office, after(0))
    (missed,) = await office.take(1)
    assert (closed.notice.kind, missed.notice.kind) == (NOTICE_KIND_WINDOW_CLOSED, NOTICE_KIND_FOLLOW_UP_MISSED)
    assert closed.address == PHONE
    assert ("Lembre." in closed.notice.detail, missed.notice.detail, model.calls) == (True, "Lembre.", [])


async def test_a_merge_keeps_both_contacts_dated_follow_ups(open_team):
    office = await open_team(agent("Sofia"))
    await remind(office, after(60))
    await remind(office, after(30), contact={"address": "other"})
    await office.send(contact={"address": PHONE, "aliases": ["other"]})
    assert len((await office.conversation()).scheduled_follow_ups) == 2


async def test_a_hand_back_forgets_the_reason_and_answers_the_waiting_question_once(open_office, model):
    office = await open_office(agent("Sofia", hand_to_human=True))
    model.play(Sofia=[calling("hand_to_human", reason="Quer desconto.", farewell="Um momento."), "Abrimos às 8h."])
    id_ = (await office.send()).conversation_id
    assert status(await office.send("Que horas abre?")) == "paused"
    assert (await office.conversation()).hand_over_reason == "Quer desconto."
    for _ in range(2):
        await office.ResumeConversation(conversation_id=id_, answer_waiting=True)
    _, answer = await office.take(2)
    assert (answer.reply.text, "Que horas abre?" in model.calls[-1].messages[-1][1]) == ("Abrimos às 8h.", True)
    conversation = await office.conversation()
    assert (conversation.hand_over_reason, list(conversation.scheduled_follow_ups), len(model.calls)) == ("", [], 2)


async def test_a_hand_back_answers_nothing_that_staff_answered_and_plans_follow_ups_again(open_team, model):
    office = await open_team(sales(follow_ups=[RULE]))
    recorded = await office.RecordMessage(contact={"address": PHONE}, text="Olá", pause=True)
    await office.send("Que horas abre?")
    await office.RecordMessage(conversation_id=recorded.conversation_id, text="Às 8h.")
    await office.ResumeConversation(conversation_id=recorded.conversation_id, answer_waiting=True)
    await office.take(1)
    assert ["Retome." in prompt(call) for call in model.calls] == [True]


async def test_a_new_rule_wakes_recent_silences_only_on_request(open_office, model):
    office = await open_office(sales())
    for address in ("recent", "old"):
        await office.send(address=address)
    old = f"workspace = '{office.workspace}' AND address = 'old'"
    await sql(office.stack, "router", f"UPDATE router_conversations SET last_message_at = 1 WHERE {old}")
    await office.publish(sales(follow_ups=[RULE]))
    assert not (await office.conversation("recent")).HasField("follow_up_time")
    assert (await office.WakeConversations(silent_for_at_most=seconds(3_600))).conversations == 1
    assert (await office.take(1))[0].address == "recent"


async def test_an_agents_two_reminders_for_one_time_make_one_that_holds_both(open_team, model):
    office = await open_team(agent("Sofia", may_schedule=True))
    at = f"{after(7 * 86_400):%Y-%m-%d} 10:00"
    calls = [("schedule_follow_up", {"at": at, "instruction": f"Consulta de {name}."}) for name in ("Lia", "Rui")]
    model.play(Sofia=[Answer(calls=calls), "ok", Answer(calls=calls[1:]), "ok"])
    await office.send()
    await office.send()
    (only,) = (await office.conversation()).scheduled_follow_ups
    assert (only.instruction.count("Lia"), only.instruction.count("Rui")) == (1, 1)


async def test_the_notice_of_one_that_failed_says_what_it_was(open_team, model):
    office = await open_team(agent("Sofia"))
    await office.send()
    model.play(Sofia=BROKEN)
    await remind(office, after(0))
    assert (await office.take(1))[0].notice.detail.endswith("It was to say: Lembre.")
