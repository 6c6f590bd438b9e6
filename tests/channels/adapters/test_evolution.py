"""What is particular to Evolution API."""

import json
import time
from base64 import b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repasse.channels.adapters import inline_files
from tests.channels.stand_ins.evolution import JID, Evolution, refusal
from tests.channels.stand_ins.server import CUT, Hold, until
from tests.router import office
from tests.router.office import calling
from tests.support.storage import sql

LID, OTHER = "123456789012345@lid", "5531977776666@s.whatsapp.net"


async def test_the_number_is_answered_whichever_field_holds_it(evolution, desk, model):
    model.play(Sofia=(hold := office.Hold()))
    await evolution.tell(evolution.text("Oi", LID, key={"remoteJidAlt": JID}))
    read, typing = await until(lambda: len(evolution.marks) == 2 and evolution.marks)
    hold.release()
    assert (read["readMessages"][0]["remoteJid"], typing["presence"]) == (JID, "composing")
    sent = await evolution.next_sent()
    assert sent["number"] == JID
    await evolution.tell(evolution.status(sent, "READ"))
    await desk.reaches("read", LID)


async def test_quotes_ads_and_other_kinds_are_read_and_groups_are_not(evolution, desk):
    context = {"stanzaId": "A1", "quotedMessage": {"conversation": "Plano A"}, "externalAdReply": {"title": "Revisão"}}
    card = {"displayName": "Rui", "vcard": "BEGIN:VCARD\nitem1.TEL;waid=553130000000:+55 31 3000-0000\nEND:VCARD"}
    await evolution.tell(
        evolution.text("No grupo", "1203@g.us", key={"participant": JID, "remoteJidAlt": JID}),
        evolution.text("Status", "status@broadcast"),
        evolution.message({"reactionMessage": {"text": "👍"}}),
        evolution.text("Quero esse", contextInfo=context),
        evolution.message({"ephemeralMessage": {"message": {"extendedTextMessage": {"text": "Some logo"}}}}),
        evolution.message(
            {"messageContextInfo": {"a": 1}, "listResponseMessage": {"title": "Tarde", "singleSelectReply": {"a": 1}}}
        ),
        evolution.message({"contactMessage": card}),
        evolution.message({"pollCreationMessageV3": {"name": "Quando?"}}),
    )
    heard = await desk.heard()
    assert [said.text or said.attachments[0].text for said in heard] == [
        "Quero esse",
        "Some logo",
        "Tarde",
        "Rui; +55 31 3000-0000",
        "Quando?",
    ]
    assert (heard[0].quoted_text, (await desk.contact()).source.title) == ("Plano A", "Revisão")
    assert len((await desk.ListContacts()).contacts) == 1


@pytest.mark.parametrize(("size", "inline", "downloads"), [(1_000, True, 0), (1_000, False, 1), (5_000_000, True, 1)])
async def test_a_file_comes_in_the_webhook_or_is_fetched(size, inline, downloads, evolution, desk):
    content = bytes(range(250)) * (size // 250)
    await evolution.tell(evolution.file("document", content, "application/zip", inline=inline, fileName="a.zip"))
    ((file,),) = (message.attachments for message in await desk.heard())
    assert await desk.download(file) == content
    assert evolution.downloads == downloads


@given(st.binary(max_size=60), st.integers(1, 30))
async def test_an_inline_file_is_read_wherever_the_pieces_are_cut(content, size):
    body = json.dumps({"caption": '"base64":"AAAA"', "base64": b64encode(content).decode(), "more": "x"}).encode()

    async def pieces():
        for start in range(0, len(body), size):
            yield body[start : start + size]

    assert b"".join([piece async for piece in inline_files.decoded(pieces())]) == content
    assert b"".join([piece async for _, piece in inline_files.sorted_out(pieces())]) == body


@pytest.mark.parametrize("kind", ["document", "boleto"])
async def test_a_file_goes_out(kind, evolution, desk):
    await evolution.tell(evolution.text("Oi"))
    await evolution.next_sent()
    content = b"%PDF-1.4" + bytes(500_000)
    await desk.write(attachments=[await desk.upload(content, kind, "application/pdf", 'a "b".pdf')])
    sent = await evolution.next_sent()
    assert (sent["fileName"], sent["content"]) == ('a "b".pdf', content)


async def test_choices_are_numbered_and_a_number_stands_for_its_choice(stand_in, desk, model):
    await desk.connect(evolution := await stand_in(Evolution()), root={"may_offer_choices": True})
    model.play(Sofia=[calling("offer_choices", text="Quando?", choices=["Manhã", "Tarde"]), "Quantas pessoas?"])
    await evolution.tell(evolution.text("Oi"))
    assert (await evolution.next_sent())["text"] == "Quando?\n\n1. Manhã\n2. Tarde"
    await evolution.tell(evolution.text("2"))
    await evolution.next_sent()
    await evolution.tell(evolution.text("2"))
    assert [message.text for message in await desk.heard()] == ["Oi", "2. Tarde", "2"]


async def test_a_number_does_not_stand_for_a_choice_that_never_arrived(stand_in, desk, model):
    await desk.connect(evolution := await stand_in(Evolution()), root={"may_offer_choices": True})
    model.play(Sofia=[calling("offer_choices", text="Quando?", choices=["Manhã", "Tarde"]), "ok"])
    evolution.script = [refusal("Bad Request")]
    await evolution.tell(evolution.text("Oi"))
    await desk.reaches("failed")
    await evolution.tell(evolution.text("2"))
    assert (await desk.heard())[-1].text == "2"


async def test_our_echo_never_pauses_even_ahead_of_the_answer_and_staffs_does(evolution, desk):
    evolution.script = [hold := Hold()]
    await evolution.tell(evolution.text("Oi"))
    await evolution.tell(
        evolution.echo(await evolution.next_sent()), evolution.text("Oi", "5531977776666@s.whatsapp.net")
    )
    await evolution.next_sent()
    assert (await desk.health())["waiting"] == 1
    hold.released.set()
    assert not await desk.paused()
    await evolution.tell(evolution.text("ok", key={"fromMe": True}, pushName="Loja"))
    assert await desk.paused()
    assert (await desk.history(), (await desk.contact()).name) == (["Oi", "ok", "ok"], "Ana")


async def test_the_echo_of_a_send_whose_answer_was_lost_does_not_pause(evolution, desk):
    evolution.script = [CUT]
    await evolution.tell(evolution.text("Oi"))
    await evolution.tell(evolution.echo(await evolution.next_sent()))
    assert not await desk.paused()


async def test_a_persons_words_are_no_echo_of_a_lost_send_long_before(evolution, desk):
    evolution.script = [CUT]
    await evolution.tell(evolution.text("Oi"))
    await desk.reaches("failed")
    earlier = f"create_time = create_time - 600000000 WHERE workspace = '{desk.workspace}'"
    await sql(desk.stack, "channels", f"UPDATE channels_sends SET {earlier}")
    await evolution.tell(evolution.text("ok", key={"fromMe": True}))
    assert await desk.paused()


async def test_the_caption_of_audio_is_not_taken_for_its_transcript(evolution, desk):
    await evolution.tell(evolution.file("document", b"OggS" + bytes(100), "audio/ogg", caption="Ouve isto"))
    (message,) = await desk.heard()
    assert (message.text, message.attachments[0].text) == ("Ouve isto", "")


async def test_a_phone_that_is_off_line_passes_and_a_number_without_whatsapp_lasts(evolution, desk):
    evolution.script = [refusal("Error: Connection Closed"), refusal({"exists": False, "jid": JID})]
    await evolution.tell(evolution.text("Oi"))
    assert (await desk.reaches("failed")).delivery_detail == "the number is not on WhatsApp"
    assert evolution.tries == 2


async def test_a_first_part_is_not_repeated_and_its_receipt_does_not_settle_the_rest(stand_in, desk, model):
    await desk.connect(evolution := await stand_in(Evolution()), root={"may_offer_choices": True})
    model.play(Sofia=calling("offer_choices", text=(text := "a" * 4_090), choices=["Manhã", "Tarde"]))
    evolution.script = [None, refusal("Error: Connection Closed")]
    await evolution.tell(evolution.text("Oi"))
    await evolution.tell(evolution.status(await evolution.next_sent(), "READ"))
    await desk.reaches("sent")
    assert [sent["text"] for sent in evolution.sent] == [text, "1. Manhã\n2. Tarde"]


async def test_there_is_no_window_for_a_late_reply_or_a_reminder(evolution, desk):
    await evolution.tell(evolution.text("Oi", ago=3 * 86_400))
    assert (await evolution.next_sent())["text"] == "ok"
    await desk.ScheduleFollowUp(contact={"address": JID}, due_time={"seconds": int(time.time())}, instruction="Lembre")
    assert (await evolution.next_sent())["text"] == "ok"


@pytest.mark.parametrize("pauses", [False, True])
async def test_what_others_send_through_the_api_joins_the_history_and_ours_does_not_twice(pauses, stand_in, desk):
    await desk.connect(evolution := await stand_in(Evolution()), root={"funnel": "Comercial"}, api_sends_pause=pauses)
    await evolution.tell(evolution.text("Oi"))
    await evolution.tell(evolution.api_send("ok", id=(await evolution.next_sent())["id"]))
    assert not await desk.paused()
    await evolution.tell(evolution.api_send("Seu pedido saiu"), evolution.api_send("Seu código", OTHER))
    assert (await desk.paused(), await desk.history()) == (pauses, ["Oi", "ok", "Seu pedido saiu"])
    assert len((await desk.contact(OTHER)).deals) == pauses


@pytest.mark.parametrize("told_by", ["its cache", "a receipt"])
async def test_staff_who_write_to_a_bare_lid_pause_the_person_whom_evolution_can_tie_to_it(told_by, evolution, desk):
    await evolution.tell(evolution.text("Oi"))
    sent = await evolution.next_sent()
    if told_by == "its cache":
        evolution.numbers_of_lids[LID] = JID
    await evolution.tell(evolution.text("Aqui é a Bia", LID, key={"fromMe": True}))
    assert await desk.paused() == (told_by == "its cache")
    await evolution.tell(evolution.status(sent, "READ", LID))
    assert await desk.paused()
    assert len((await desk.ListContacts()).contacts) == 1
