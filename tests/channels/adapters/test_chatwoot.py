"""What is particular to Chatwoot's agent bot."""

import pytest

from repasse.v1.router_pb2 import PAUSE_REASON_HANDED_TO_HUMAN
from tests.channels.stand_ins.chatwoot import BOT, STAFF, Chatwoot, refusal
from tests.channels.stand_ins.server import until
from tests.router.office import calling


async def test_a_reply_stays_markdown_and_is_never_run_as_a_template(chatwoot, desk, model):
    model.play(Sofia="**Oi** {{ contact.email | upcase }} {% raw %}")
    await chatwoot.tell(chatwoot.text("Oi"))
    sent = await chatwoot.next_sent()
    assert sent["content"].replace("\u2060", "") == "**Oi** {{ contact.email | upcase }} {% raw %}"
    await until(lambda: "off" in chatwoot.marks)
    failed = {"event": "message_updated", "id": sent["id"], "content_attributes": {"external_error": "Blocked"}}
    await chatwoot.tell(chatwoot.text("", sender=BOT, **failed))
    assert (await desk.reaches("failed", chatwoot.address())).delivery_detail == "Blocked"


async def test_a_hand_over_opens_the_conversation_and_giving_it_back_answers_what_waits(stand_in, desk, model):
    await desk.connect(chatwoot := await stand_in(Chatwoot()), root={"hand_to_human": True})
    model.play(Sofia=calling("hand_to_human", farewell="Um momento", reason="Quer um advogado"))
    await chatwoot.tell(chatwoot.text("Quero uma pessoa"))
    sent = {message["private"]: message["content"] for message in [await chatwoot.next_sent() for _ in range(2)]}
    assert sent == {False: "Um momento", True: "The AI handed this conversation over: Quer um advogado"}
    assert chatwoot.statuses[1] == "open"

    model.play(Sofia="Voltei")
    await chatwoot.tell(chatwoot.change("open"), chatwoot.text("Alguém?"))
    await desk.settled()
    assert (await desk.conversation(chatwoot.address())).pause_reason == PAUSE_REASON_HANDED_TO_HUMAN
    await chatwoot.tell(chatwoot.change("pending"))
    assert (await chatwoot.next_sent())["content"] == "Voltei"


async def test_a_hand_over_whose_answer_is_lost_is_tried_again(stand_in, desk, model):
    await desk.connect(chatwoot := await stand_in(Chatwoot()), root={"hand_to_human": True})
    model.play(Sofia=calling("hand_to_human", farewell="Um momento", reason="Quer um advogado"))
    chatwoot.status_script = [refusal("Gateway Timeout", 504) for _ in range(2)]
    await chatwoot.tell(chatwoot.text("Quero uma pessoa"))
    assert {(await chatwoot.next_sent())["private"] for _ in range(2)} == {False, True}
    assert chatwoot.statuses[1] == "open"


async def test_only_a_persons_public_message_pauses(chatwoot, desk):
    await chatwoot.tell(chatwoot.text("Oi"))
    sent = await chatwoot.next_sent()
    await chatwoot.tell(
        chatwoot.text("ok", sender=BOT, id=sent["id"]),
        chatwoot.text("ok", sender=STAFF, id=sent["id"]),
        chatwoot.text("Nota", sender=STAFF, private=True),
        chatwoot.text("Campanha", sender=STAFF, additional_attributes={"campaign_id": 1}),
    )
    assert not await desk.paused(chatwoot.address())
    await chatwoot.tell(chatwoot.text("Aqui é a Bia", sender=STAFF))
    assert await desk.paused(chatwoot.address())
    assert [said.agent for said in await desk.messages(chatwoot.address())] == ["", "Sofia", "Bia"]
    await until(lambda: chatwoot.statuses[1] == "open")


async def test_a_conversation_that_a_person_has_is_kept_and_not_answered_until_it_is_resolved(chatwoot, desk, model):
    chatwoot.statuses[1], chatwoot.contacts[2] = "open", 1
    await chatwoot.tell(chatwoot.text("Oi"))
    assert await desk.paused(chatwoot.address())
    await chatwoot.tell(chatwoot.change("resolved"))
    assert not await desk.paused(chatwoot.address())
    assert model.calls == []
    await chatwoot.tell(chatwoot.text("Outro assunto", 2))
    assert (await chatwoot.next_sent())["conversation"] == 2
    assert [said.text for said in await desk.heard(chatwoot.address(2))] == ["Oi", "Outro assunto"]


@pytest.mark.parametrize(
    ("inbox", "channel", "is_trusted"), [("Whatsapp", "whatsapp", True), ("WebWidget", "web", False)]
)
async def test_a_number_that_a_visitor_typed_is_not_an_identity(inbox, channel, is_trusted, stand_in, desk):
    await desk.connect(chatwoot := await stand_in(Chatwoot(f"Channel::{inbox}")))
    await chatwoot.tell(chatwoot.text("Oi"))
    await desk.settled()
    assert (await desk.conversation(chatwoot.address())).channel == channel
    assert ("+5531988887777" in (await desk.contact(chatwoot.address())).addresses) == is_trusted


async def test_files_come_in_without_the_token_and_go_out(chatwoot, desk):
    await chatwoot.tell(chatwoot.file("file", b"%PDF-1.4", "meu%20rg.pdf"))
    ((file,),) = (message.attachments for message in await desk.heard(chatwoot.address()))
    assert (file.kind, file.mime_type, file.file_name) == ("document", "application/pdf", "meu rg.pdf")
    assert len(chatwoot.download_headers) == 2
    assert chatwoot.access_token not in repr(chatwoot.download_headers)
    await chatwoot.next_sent()
    await desk.write(address=chatwoot.address(), attachments=[file])
    assert (await chatwoot.next_sent())["file"] == ("meu rg.pdf", "application/pdf", b"%PDF-1.4")


@pytest.mark.parametrize(("inbox", "inboxes"), [("WebWidget", {7: 1, 8: 2}), ("Email", {})])
async def test_one_contacts_two_conversations_are_independent(inbox, inboxes, stand_in, desk):
    await desk.connect(chatwoot := await stand_in(Chatwoot(f"Channel::{inbox}")))
    chatwoot.contacts, chatwoot.inboxes = {7: 1, 8: 1}, inboxes
    await chatwoot.tell(chatwoot.text("Sete", 7), chatwoot.text("Oito", 8))
    assert {(await chatwoot.next_sent())["conversation"] for _ in range(2)} == {7, 8}
    await chatwoot.tell(chatwoot.change("open", 7), chatwoot.change("open", 8), chatwoot.change("resolved", 7))
    await desk.settled()
    paused = {found.address: found.paused for found in (await desk.ListConversations()).conversations}
    assert paused == {chatwoot.address(7): False, chatwoot.address(8): True}


async def test_in_one_inbox_an_older_conversation_pauses_and_hands_back_but_does_not_close_the_latest(chatwoot, desk):
    chatwoot.contacts = {7: 1, 8: 1}
    for number in (7, 8):
        await chatwoot.tell(chatwoot.text("Oi", number))
        await desk.reaches("sent", chatwoot.address(number))
    for status, paused in (("open", True), ("resolved", True), ("pending", False)):
        await chatwoot.tell(chatwoot.change(status, 7))
        await desk.settled()
        assert await desk.paused(chatwoot.address(8)) == paused


async def test_a_conversation_that_has_no_thread_yet_goes_on(chatwoot, desk):
    await desk.send("Antes", chatwoot.address(), channel="web", connection="vendas")
    await chatwoot.tell(chatwoot.text("Depois"))
    assert [said.text for said in await desk.heard(chatwoot.address())] == ["Antes", "Depois"]


async def test_evolutions_inbox_is_whatsapp_with_no_window_and_codes_reach_the_phone_whole(stand_in, desk, model):
    await desk.connect(
        chatwoot := await stand_in(Chatwoot("Channel::Api")), root={"checks": {"facts": "FACT_CHECK_OFF"}}
    )
    chatwoot.person = {"identifier": "5531988887777@s.whatsapp.net"}
    one, two = (f"00020126360014br.gov.bcb.pix5908Loja Ana62070503***6304{end}" for end in ("AB12", "CD34"))
    model.play(Sofia=f"**Entrada: {one}** e saldo: {two}\n\nVeja [o **boleto**](https://loja.example/7)")
    await chatwoot.tell(chatwoot.text("Oi"))
    paragraphs = (await chatwoot.next_sent())["content"].split("\n\n")
    assert paragraphs == ["Entrada:", one, "e saldo:", two, "Veja o **boleto**: https://loja.example/7"]
    conversation = await desk.conversation()
    assert (conversation.channel, conversation.HasField("window_end_time")) == ("whatsapp", False)


async def test_a_reminder_does_not_go_into_a_conversation_that_chatwoot_opened_unseen(chatwoot, desk):
    await chatwoot.tell(chatwoot.text("Oi"))
    await desk.reaches("sent", chatwoot.address())
    chatwoot.statuses[1] = "open"
    await desk.remind(chatwoot.address())
    assert "paused" in (await desk.reaches("failed", chatwoot.address())).delivery_detail
    assert len(chatwoot.sent) == 1
