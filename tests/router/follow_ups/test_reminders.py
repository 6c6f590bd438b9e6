"""Only the reminder that holds is sent, and one that cannot go reaches the queue."""

import re

import pytest

from tests.router.office import PHONE, calling, prompt, using
from tests.router.sale import CONTACT, REMINDER, days, in_days, open_twin, whatsapp
from tests.support.refusals import refused

SENT = [REMINDER["text"]]
SILENCE = {"stages": ["Novo"], "after": days(0.5), "instruction": "Retome."}


def at(count):
    return f"{in_days(count):%Y-%m-%d} 10:00"


async def test_the_same_key_replaces_and_the_model_is_told_what(open_team, model):
    twin = await open_twin(open_team)
    for count in (3, 9):
        model.play(Sofia=using("schedule_follow_up", "ok", at=at(count), key="consulta", template="lembrete"))
        await twin.send()
    assert f"It replaces: consulta at {at(3)}" in model.calls[-1].tool_results[0]
    calls = len(model.calls)
    assert [await twin.wait(days(7)), await twin.wait(days(30)), len(model.calls)] == [[], SENT, calls]


async def test_an_agent_that_set_no_key_is_shown_one_to_cancel_by(open_team, model):
    twin = await open_twin(open_team)
    model.play(Sofia=using("schedule_follow_up", "ok", at=at(3), instruction="Lembre.", template="lembrete"))
    await twin.send()

    def cancel(call):
        key = re.search(r'"key": "(\w+)"', call.situation)[1]
        return [calling("cancel_follow_up", key="outra"), calling("cancel_follow_up", key=key), "ok"][
            len(call.tool_results)
        ]

    model.play(Sofia=cancel)
    await twin.send("cancela")
    assert [told.split(":")[0] for told in model.calls[-1].tool_results] == ["Error", "Cancelled"]
    assert await twin.wait(days(10)) == []


async def test_a_backend_replaces_and_cancels_by_key(open_team):
    twin = await open_twin(open_team)
    first = await twin.remind(3, key="Consulta", template="lembrete", request_id="first")
    second = await twin.remind(4, key="consulta", template="lembrete")
    await twin.ScheduleFollowUp(
        contact=CONTACT, due_time=first.follow_up.due_time, key="Consulta", template="lembrete", request_id="first"
    )
    assert list(second.replaced) == [first.follow_up]
    assert list((await twin.conversation()).scheduled_follow_ups) == [second.follow_up]
    await twin.CancelFollowUp(conversation_id=second.conversation_id, key="CONSULTA")
    assert await twin.wait(days(10)) == []
    with refused("TEMPLATE_NOT_FOUND"):
        await twin.remind(20, template="outro")


@pytest.mark.parametrize(("choice", "sent"), [("keep", SENT), ("cancel", [])])
async def test_an_agent_that_loses_a_deal_must_keep_or_cancel_its_reminders(open_team, model, choice, sent):
    twin = await open_twin(open_team)
    await twin.remind(3, key="consulta", template="lembrete")
    model.play(
        Sofia=[calling("move_deal", stage="Perdido"), calling("move_deal", stage="Perdido", reminders=choice), "ok"]
    )
    await twin.send()
    assert re.match("Error: The deal did not move.*consulta at", model.calls[-1].tool_results[0])
    assert (await twin.stage(), await twin.wait(days(5)), await twin.missed()) == ("Perdido", sent, [])


@pytest.mark.parametrize("keep", [True, False])
async def test_after_a_backend_loses_a_deal_a_reminder_goes_only_if_it_was_kept(open_team, keep):
    twin = await open_twin(open_team)
    await twin.remind(3, template="lembrete")
    await twin.MoveDeal(address=PHONE, funnel="Comercial", stage="Perdido", keep_reminders=keep)
    assert await twin.wait(days(5)) == SENT * keep
    assert ["has been lost" in why for why in await twin.missed()] == [True] * (not keep)


async def test_a_new_deal_does_not_bring_a_lost_ones_reminder_back(open_team, model):
    twin = await open_twin(open_team)
    await twin.remind(20, key="consulta", template="lembrete")
    await twin.move("Perdido")
    await twin.send()
    assert "consulta" not in model.calls[-1].situation
    await twin.move("Novo")
    assert (await twin.wait(days(30)), len(await twin.missed())) == ([], 1)


async def test_a_rule_that_loses_the_deal_keeps_a_return_that_is_far_off(open_team):
    twin = await open_twin(open_team, follow_ups=[{"stages": ["Novo"], "after": days(3), "move_to": "Perdido"}])
    await twin.send()
    await twin.remind(60, template="lembrete")
    assert (await twin.wait(days(70)), await twin.stage()) == (SENT, "Perdido")


async def test_a_key_reaches_the_contacts_other_conversations(open_team):
    twin = await open_twin(open_team)
    first = await twin.remind(3, key="consulta", instruction="Lembre.", channel="sms", request_id="booking")
    assert list((await twin.remind(4, key="consulta", template="lembrete")).replaced) == [first.follow_up]
    await twin.CancelFollowUp(conversation_id=first.conversation_id, key="consulta")
    assert not any(one.scheduled_follow_ups for one in (await twin.ListConversations()).conversations)
    with refused("REQUEST_ID_REUSED"):
        await twin.remind(9, key="consulta", instruction="Lembre.", channel="sms", request_id="booking")


async def test_one_that_is_set_after_the_loss_goes(open_team):
    twin = await open_twin(open_team)
    await twin.send()
    await twin.move("Perdido")
    await twin.remind(3, template="lembrete")
    assert await twin.wait(days(5)) == SENT


async def test_in_a_pause_a_named_template_goes_and_any_other_reminder_reaches_the_queue(open_team):
    twin = await open_twin(open_team)
    await twin.PauseConversation(conversation_id=(await twin.send()).conversation_id)
    await twin.remind(0.1, instruction="Lembre.", template="lembrete")
    await twin.remind(0.2, instruction="Cobre.")
    assert await twin.wait(days(1)) == SENT
    assert (["paused" in why for why in await twin.missed()], (await twin.conversation()).paused) == ([True], True)


async def test_a_template_that_cannot_be_filled_reaches_the_queue(open_team):
    twin = await open_twin(open_team)
    await twin.remind(1, template="oferta")
    assert await twin.wait(days(2)) == []
    assert await twin.missed() == ["the contact has no {{contact.name}} for the template 'oferta'"]


async def test_with_an_instruction_too_the_agent_writes_while_the_window_is_open(open_team, model):
    twin = await open_twin(open_team)
    await twin.send()
    model.play(Sofia="Até amanhã!")
    for due in (0.5, 2):
        await twin.remind(due, instruction="Lembre.", template="lembrete")
    assert await twin.wait(days(3)) == ["Até amanhã!", *SENT]
    await twin.send("ok")
    assert REMINDER["text"] in prompt(model.calls[-1])


@pytest.mark.parametrize("only_by_name", [True, False])
async def test_a_template_that_is_only_by_name_stands_in_for_nothing(open_team, only_by_name):
    twin = await open_twin(open_team, file={"connections": [whatsapp(REMINDER | {"only_by_name": only_by_name})]})
    await twin.remind(2, instruction="Cobre a proposta.")
    assert await twin.wait(days(3)) == SENT * (not only_by_name)


@pytest.mark.parametrize(("due", "early"), [(20, []), (40, ["ok"])])
async def test_no_silence_is_followed_up_while_a_reminder_is_due_within_30_days(open_team, due, early):
    twin = await open_twin(open_team, follow_ups=[SILENCE])
    await twin.send()
    await twin.remind(due, template="lembrete")
    assert await twin.wait(days(5)) == early


async def test_the_silence_is_followed_up_once_that_reminder_is_cancelled(open_team):
    twin = await open_twin(open_team, follow_ups=[SILENCE])
    await twin.send()
    made = await twin.remind(20, template="lembrete")
    await twin.CancelFollowUp(conversation_id=made.conversation_id, id=made.follow_up.id)
    assert await twin.wait(days(5)) == ["ok"]


async def test_nor_is_one_where_the_business_has_never_written(open_team, model):
    twin = await open_twin(open_team, follow_ups=[SILENCE], may_stay_silent=True)
    model.play(Sofia=[calling("stay_silent"), "Ainda aí?"])
    await twin.send("Mensagem automática: estou de férias.")
    await twin.RecordMessage(contact=CONTACT, text="Seu pedido saiu.", automatic=True)
    assert await twin.wait(days(5)) == []


async def test_a_rule_names_a_template_and_spends_no_model_call(open_team, model):
    twin = await open_twin(open_team, follow_ups=[{"stages": ["Novo"], "after": days(3), "template": "lembrete"}])
    await twin.send()
    assert (await twin.wait(days(30)), len(model.calls)) == (SENT, 1)
