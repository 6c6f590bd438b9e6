"""What contacts and staff send through the Cloud API."""

import asyncio
import json

import pytest
from aiohttp import web

from repasse.router import validation
from repasse.runtime.errors import InvalidArgument
from repasse.v1.router_pb2 import WAITING_REASON_FAILED
from tests.channels.desk import Desk
from tests.channels.stand_ins.server import until
from tests.channels.stand_ins.whatsapp import PHONE, WhatsApp, id_in, user_id_of
from tests.router.office import Hold, prompt
from tests.support.media import pdf, picture, voice_note

PDF = b"%PDF-1.4\n" + bytes(range(256)) * 4_000
OTHER = "5531977776666"


async def test_a_message_is_marked_read_and_typing_shows_while_the_team_works(whatsapp, desk, model):
    model.play(Sofia=(hold := Hold()))
    await whatsapp.tell(webhook := whatsapp.text("Oi"))
    (mark,) = await until(lambda: whatsapp.marks)
    hold.release()
    assert (mark["message_id"], mark["typing_indicator"]) == (id_in(webhook), {"type": "text"})
    assert (await whatsapp.next_sent())["to"] == f"+{PHONE}"
    assert (await desk.contact()).name == "Ana"


async def test_someone_behind_a_username_is_answered_by_their_user_id(whatsapp, desk):
    await whatsapp.tell(whatsapp.text("Oi", hidden=True))
    assert (await whatsapp.next_sent())["recipient"] == user_id_of(PHONE)
    await whatsapp.tell(whatsapp.text("Sou eu"))
    assert [message.text for message in await desk.heard()] == ["Oi", "Sou eu"]


async def test_a_file_is_stored_for_staff_to_open(whatsapp, desk):
    await whatsapp.tell(whatsapp.file("document", PDF, "application/pdf", filename="rg.pdf", caption="Meu RG"))
    ((file,),) = (message.attachments for message in await desk.heard())
    assert (file.kind, file.file_name, file.text) == ("document", "rg.pdf", "Meu RG")
    assert await desk.download(file) == PDF


async def test_a_slow_file_holds_up_only_its_own_senders_messages(whatsapp, desk):
    whatsapp.download_script = [fetched := asyncio.Event()]
    await whatsapp.tell(
        whatsapp.file("document", PDF, "application/pdf"), whatsapp.text("Chegou?"), whatsapp.text("Oi", OTHER)
    )
    assert (await whatsapp.next_sent())["to"] == f"+{OTHER}"
    assert not (await desk.ListConversations(address=PHONE)).conversations
    fetched.set()
    assert [message.text for message in await desk.heard()] == ["", "Chegou?"]


@pytest.mark.parametrize(("faults", "is_stored"), [(1, True), (3, False)])
async def test_a_file_is_tried_three_times_and_never_costs_its_message(faults, is_stored, whatsapp, desk):
    whatsapp.download_script = [web.Response(status=404) for _ in range(faults)]
    await whatsapp.tell(whatsapp.file("document", PDF, "application/pdf", caption="Meu RG"))
    ((file,),) = (message.attachments for message in await desk.heard())
    assert bool(file.media_id) == is_stored
    assert file.text == ("Meu RG" if is_stored else "Meu RG (the file could not be fetched)")


async def test_the_token_goes_to_no_other_server_and_no_private_host_is_called(whatsapp, stand_in, desk):
    other = await stand_in(WhatsApp())
    other.download_script = [web.Response(body=PDF), web.Response(body=PDF)]
    whatsapp.download_script = [web.Response(status=302, headers={"Location": f"{other.origin}/attachments/1"})]
    for origin in (None, other.origin, f"http://localhost:{other.port}"):
        whatsapp.media_origin = origin
        await whatsapp.tell(whatsapp.file("document", PDF, "application/pdf"))
        await desk.settled()
    assert other.downloads == [None, None]
    assert [bool(message.attachments[0].media_id) for message in await desk.heard()] == [True, True, False]
    assert "not a public address" in (await desk.health())["last"]["fault"]["detail"]


async def test_the_model_sees_which_of_two_offers_was_quoted(whatsapp, desk, model):
    await whatsapp.tell(question := whatsapp.text("Quais planos?"))
    await whatsapp.next_sent()
    await desk.write("Plano A: R$ 90")
    await desk.write("Plano B: R$ 150")
    first, _ = await whatsapp.next_sent(), await whatsapp.next_sent()
    await whatsapp.tell(whatsapp.text("Quero esse", context={"id": first["id"]}))
    await whatsapp.next_sent()
    assert prompt(model.calls[-1]).count("Plano A") == 2
    await whatsapp.tell(*(whatsapp.text("?", context={"id": quoted}) for quoted in (id_in(question), "wamid.unknown")))
    assert [message.quoted_text for message in await desk.heard()] == ["", "Plano A: R$ 90", "Quais planos?", ""]


async def test_an_ad_becomes_the_contacts_source(whatsapp, desk):
    ad = {"source_type": "ad", "source_id": "120", "headline": "Revisão grátis", "source_url": "https://exemplo.com/a"}
    await whatsapp.tell(whatsapp.text("Oi", referral=ad))
    await desk.settled()
    source = (await desk.contact()).source
    assert (source.kind, source.id, source.title, source.url) == tuple(ad.values())


async def test_what_is_no_text_is_described_and_what_is_no_speech_is_passed_over(whatsapp, desk):
    await whatsapp.tell(
        whatsapp.message("reaction", {"message_id": "wamid.1", "emoji": "👍"}),
        whatsapp.text("No grupo", group_id="g1"),
        whatsapp.message("location", {"latitude": -19.9, "longitude": -43.9, "name": "Fórum"}),
        whatsapp.message("contacts", [{"name": {"formatted_name": "Rui"}, "phones": [{"phone": "+55 31 3000-0000"}]}]),
        whatsapp.message("hologram", {"depth": 3}),
        whatsapp.message("unsupported", None, errors=[{"code": 131052, "title": "Media file size too big"}]),
        whatsapp.message("button", {"text": "Confirmo", "payload": "1"}),
    )
    assert [
        message.text or (message.attachments[0].kind, message.attachments[0].text) for message in await desk.heard()
    ] == [
        ("location", "Fórum; -19.9, -43.9"),
        ("contacts", "Rui; +55 31 3000-0000"),
        ("hologram", ""),
        ("unsupported", "Media file size too big"),
        "Confirmo",
    ]


async def test_what_staff_write_on_the_phone_pauses_the_ai(whatsapp, desk, model):
    await whatsapp.tell(whatsapp.echo("Aqui é a Bia"), whatsapp.text("Oi, Bia"))
    assert await desk.paused()
    assert [(said.agent, said.text) for said in await desk.messages()] == [
        ("WhatsApp Business app", "Aqui é a Bia"),
        ("", "Oi, Bia"),
    ]
    assert model.calls == whatsapp.sent == whatsapp.marks == []


async def test_whatsapps_stop_opts_out_and_its_resume_does_not_undo_that(whatsapp, desk):
    await whatsapp.tell(whatsapp.text("Oi"), whatsapp.preference("stop"), whatsapp.preference("resume"))
    await desk.settled()
    assert (await desk.contact()).opted_out


async def test_a_repeat_does_not_bring_back_an_erased_contact(whatsapp, desk):
    await whatsapp.tell(webhook := whatsapp.file("document", PDF, "application/pdf"))
    await desk.reaches("sent")
    await desk.EraseContact(address=PHONE)
    await whatsapp.tell(webhook, whatsapp.preference("stop"))
    await desk.settled()
    assert not (await desk.ListContacts()).contacts
    assert len(whatsapp.downloads) == 1


async def test_hanging_files_hold_up_neither_other_peoples_text_nor_their_files(whatsapp, desk):
    whatsapp.download_script = [fetched := asyncio.Event()] * 17
    files = (whatsapp.file("document", b"%PDF", "application/pdf", f"55319000000{n}") for n in range(10, 27))
    await whatsapp.tell(*files)
    await until(lambda: len(whatsapp.downloads) == 17)
    await whatsapp.tell(whatsapp.text("Oi"), whatsapp.file("document", b"%PDF", "application/pdf", OTHER))
    assert {(await whatsapp.next_sent())["to"] for _ in range(2)} == {f"+{PHONE}", f"+{OTHER}"}
    fetched.set()
    await until(lambda: len(whatsapp.sent) == 19)


async def test_a_voice_note_is_heard_and_a_photo_and_a_pdf_are_seen(stand_in, desk, model):
    await desk.connect(whatsapp := await stand_in(WhatsApp()), file={"transcription_model": "chat/gpt-transcribe"})
    for kind, content, mime_type in (
        ("audio", voice_note("quero me aposentar"), "audio/ogg; codecs=opus"),
        ("image", picture(), "image/jpeg"),
        ("document", pdf(), "application/pdf"),
    ):
        await whatsapp.tell(whatsapp.file(kind, content, mime_type))
        await whatsapp.next_sent()
    assert "quero me aposentar" in prompt(model.calls[0])
    assert {file.mime_type for call in model.calls for file in call.files} == {"image/jpeg", "application/pdf"}


async def test_a_message_for_another_number_of_the_app_is_answered_by_its_own_connection(whatsapp, stand_in, desk):
    second, stranger, nobodys = WhatsApp(), WhatsApp(), WhatsApp()
    second.number_id, stranger.number_id, nobodys.number_id, stranger.app_secret = "2002", "3003", "4004", "another"
    others = [Desk(desk.stack, await desk.stack.new_workspace(), "chat/any") for _ in range(2)]
    for other, number in zip(others, (second, stranger), strict=True):
        await other.connect(await stand_in(number))
    await whatsapp.tell(second.text("Oi"), stranger.text("Oi"))
    assert (await second.next_sent())["to"] == f"+{PHONE}"
    assert "3003" in (await desk.health())["last"]["fault"]["detail"]
    await whatsapp.tell(nobodys.text("Oi"))
    assert "4004" in (await desk.health())["last"]["fault"]["detail"]
    assert [len((await one.ListConversations()).conversations) for one in (desk, *others)] == [0, 1, 0]
    for other in others:
        await other.close()


async def test_someone_who_changes_their_number_stays_the_same_contact(whatsapp, desk):
    await whatsapp.tell(whatsapp.text("Oi"), whatsapp.new_number("5531911110000", "5531922220000"))
    await whatsapp.next_sent()
    await whatsapp.tell(whatsapp.new_number(OTHER))
    await desk.settled()
    await desk.write("Tudo bem?", OTHER)
    assert (await whatsapp.next_sent())["to"] == f"+{OTHER}"
    assert (await desk.history(OTHER))[0] == "Oi"
    assert len((await desk.ListContacts()).contacts) == 1


async def test_a_waiting_reply_follows_a_new_number_and_the_old_ones_next_owner_is_a_stranger(whatsapp, desk, model):
    whatsapp.refused.add(PHONE)
    await whatsapp.tell(whatsapp.text("Meu segredo"))
    await until(lambda: whatsapp.tries)
    await whatsapp.tell(whatsapp.new_number(OTHER))
    assert (await whatsapp.next_sent())["to"] == f"+{OTHER}"
    whatsapp.refused.clear()
    await whatsapp.tell(json.loads(json.dumps(whatsapp.text("Quem é?")).replace(user_id_of(PHONE), "BR.999")))
    await whatsapp.next_sent()
    assert "segredo" not in prompt(model.calls[-1])


async def test_a_ban_is_a_fault_in_health(whatsapp, desk):
    await whatsapp.tell(
        whatsapp.of_the_account("account_update", event="DISABLED_UPDATE", ban_info={"waba_ban_state": "DISABLE"})
    )
    assert "DISABLED_UPDATE; DISABLE" in (await desk.health())["last"]["fault"]["detail"]


async def test_the_business_apps_greeting_pauses_nothing_and_hides_no_message_from_a_hand_back(whatsapp, desk, model):
    await whatsapp.tell(whatsapp.text("Oi"), whatsapp.echo("\u200eBem-vindo"))
    await whatsapp.next_sent()
    assert not await desk.paused()
    await whatsapp.tell(whatsapp.echo("Aqui é a Bia"), whatsapp.text("E o preço?"), whatsapp.echo("\u200eFechados"))
    await desk.settled()
    conversation = await desk.conversation()
    assert conversation.HasField("waiting_since")
    await desk.ResumeConversation(conversation_id=conversation.id, answer_waiting=True)
    await whatsapp.next_sent()
    assert "E o preço?" in model.calls[-1].messages[-1][1]


async def test_a_message_that_the_team_cannot_take_reaches_the_queue(stand_in, desk):
    await desk.connect(whatsapp := await stand_in(WhatsApp()), root={"input_schema": '{"type": "object"}'})
    await whatsapp.tell(whatsapp.text("Oi"))
    await whatsapp.next_sent()
    assert (await desk.conversation()).waiting_reason == WAITING_REASON_FAILED
    assert (await desk.heard())[0].text == "Oi"


async def test_a_message_that_the_router_refuses_comes_as_its_words(whatsapp, desk, monkeypatch):
    def refuse_sources(at, message):
        if message.HasField("source"):
            raise InvalidArgument.at("source", "is refused")

    monkeypatch.setattr(validation, "check_quote_and_source", refuse_sources)
    await whatsapp.tell(whatsapp.message("location", {"name": "Fórum"}, referral={"headline": "Anúncio"}))
    assert [message.text for message in await desk.heard()] == ["[location] Fórum"]
