"""One person is one conversation, whichever address they write from."""

import pytest

from tests.router.office import PHONE, agent, calling, said, sales, status

LID = "123456789012345@lid"


async def test_every_form_of_a_number_continues_one_conversation_and_is_answered_as_received(open_office):
    office = await open_office(agent("Ana"))
    forms = [
        "+55 (31) 98888-8888",
        "5531988888888",
        "553188888888",
        "5531988888888:12@s.whatsapp.net",
        "553188888888@c.us",
    ]
    deliveries = []
    for form in forms:
        await office.enqueue(address=form)
        deliveries += await office.take(1)
    assert [delivery.address for delivery in deliveries] == forms
    assert len({delivery.conversation_id for delivery in deliveries}) == 1


async def test_a_landline_gets_no_ninth_digit(open_office):
    office = await open_office(agent("Ana"))
    turns = [await office.send(address=number) for number in ("553133334444", "5531933334444")]
    assert turns[0].conversation_id != turns[1].conversation_id


async def test_an_id_that_is_no_phone_number_is_listed_and_answered(open_office):
    office = await open_office(agent("Ana"))
    assert said(await office.send(address="BR.1349120865530274")) == [("Ana", "ok")]
    assert [listed.address for listed in (await office.ListConversations()).conversations] == ["BR.1349120865530274"]


async def test_an_alias_learnt_later_continues_the_conversation(open_office):
    office = await open_office(agent("Ana"))
    await office.send("m1", LID)
    await office.send("m2", contact={"address": LID, "aliases": [PHONE]})
    await office.send("m3", PHONE)
    assert await office.history() == ["m1", "ok", "m2", "ok", "m3", "ok"]


async def test_two_contacts_that_prove_to_be_one_keep_both_histories_their_tags_and_one_open_deal(open_office, model):
    office = await open_office(sales())
    model.play(Sofia=[calling("add_tag", tag="a"), "r1", calling("move_deal", stage="Closer"), "r2"], Aurora="r3")
    oldest, newer = await office.send("m1", PHONE), await office.send("m2", LID)
    joined = await office.send("m3", contact={"address": LID, "aliases": [PHONE]})
    assert (joined.conversation_id, said(joined)) == (oldest.conversation_id, [("Aurora", "r3")])
    assert [text for _, text in model.calls[-1].messages] == ["m1", "r1", "m2", "r2", "m3"]
    assert (await office.send("m4", LID)).conversation_id == oldest.conversation_id
    assert await office.history(LID) == ["m1", "r1", "m2", "r2", "m3", "r3", "m4", "r3"]
    assert (
        await office.GetConversation(conversation_id=newer.conversation_id)
    ).conversation.id == oldest.conversation_id
    assert len((await office.ListConversations()).conversations) == 1
    assert (await office.contact()).tags == ["a"]


@pytest.mark.parametrize("paused", [0, 1])
async def test_a_pause_on_either_side_holds_after_a_merge(open_office, paused):
    office = await open_office(agent("Ana"))
    turns = await office.send(address=PHONE), await office.send(address=LID)
    await office.PauseConversation(conversation_id=turns[paused].conversation_id)
    assert status(await office.send(contact={"address": LID, "aliases": [PHONE]})) == "paused"
    await office.ResumeConversation(conversation_id=turns[1].conversation_id)
    assert status(await office.send(address=LID)) == "completed"
