"""What goes out through the Cloud API, and what staff see of it."""

import asyncio
import time

import pytest
from aiohttp import web

from repasse.channels.adapters.errors import CallError
from repasse.channels.adapters.phones import digits_of
from repasse.channels.outbound.templates import template_for
from repasse.client.files import load_text
from repasse.v1.crm_pb2 import Contact
from repasse.v1.router_pb2 import DELIVERY_STATE_READ
from repasse.v1.workspace_pb2 import WhatsAppTemplate
from tests.channels.stand_ins.server import CUT, Hold, until
from tests.channels.stand_ins.whatsapp import PHONE, WhatsApp, refusal
from tests.router.office import calling, prompt
from tests.support.waiting import eventually

DAYS_3 = 3 * 86_400
TEMPLATE = {"name": "retomar", "parameters": ["{{contact.name}}"]}


@pytest.fixture
async def with_template(stand_in, desk):
    whatsapp = await stand_in(WhatsApp())
    whatsapp.templates["retomar", "pt_BR"] = 1
    await desk.connect(whatsapp, templates=[TEMPLATE])
    return whatsapp


async def test_a_reply_goes_in_whatsapps_markup_and_its_state_only_moves_on(whatsapp, desk, model):
    model.play(Sofia="**R$ 90** em https://exemplo.com/a_b")
    await whatsapp.tell(whatsapp.text("São R$ 90 em https://exemplo.com/a_b ?"))
    sent = await whatsapp.next_sent()
    assert sent["text"]["body"] == "*R$ 90* em https://exemplo.com/a_b"
    await desk.reaches("sent")
    await whatsapp.tell(whatsapp.status(sent, "delivered"))
    await desk.reaches("delivered")
    await whatsapp.tell(whatsapp.status(sent, "read"), whatsapp.status(sent, "sent"))
    await desk.reaches("read")


@pytest.mark.parametrize("code", [100, 131049, 131050, 131062])
async def test_a_lasting_error_is_given_up_and_shown_and_later_replies_go(code, whatsapp, desk):
    whatsapp.script = [refusal(code, "Meta's details")]
    await whatsapp.tell(whatsapp.text("Oi"))
    detail = (await desk.reaches("failed")).delivery_detail
    assert str(code) in detail
    assert "Meta's details" in detail
    assert (await desk.contact()).opted_out == (code == 131050)
    await desk.write("Depois")
    assert (await whatsapp.next_sent())["text"]["body"] == "Depois"
    assert whatsapp.tries == 2


@pytest.mark.parametrize("fault", [lambda: refusal(130429), lambda: web.Response(status=503)], ids=["130429", "503"])
async def test_a_passing_error_is_tried_again_in_order(fault, whatsapp, desk):
    whatsapp.script = [fault()]
    await whatsapp.tell(whatsapp.text("Oi"))
    await until(lambda: whatsapp.tries)
    await desk.write("Depois")
    assert [(await whatsapp.next_sent())["text"]["body"] for _ in range(2)] == ["ok", "Depois"]


async def test_a_failed_status_counts_even_if_it_outruns_the_answer(whatsapp, desk):
    whatsapp.script = [hold := Hold()]
    await whatsapp.tell(whatsapp.text("Oi"))
    await whatsapp.tell(whatsapp.status(await whatsapp.next_sent(), "failed", 131050, "Stopped marketing"))

    async def opted_out():
        return (await desk.contact()).opted_out

    await eventually(opted_out)
    hold.released.set()
    assert "Stopped marketing" in (await desk.reaches("failed")).delivery_detail


async def test_a_send_whose_answer_is_lost_is_not_repeated(whatsapp, desk):
    whatsapp.script = [CUT]
    await whatsapp.tell(whatsapp.text("Oi"))
    assert "may have arrived" in (await desk.reaches("failed")).delivery_detail
    assert len(whatsapp.sent) == 1


async def test_a_send_that_a_proxy_tired_of_is_not_repeated(whatsapp, desk):
    whatsapp.script = [web.Response(status=504)]
    await whatsapp.tell(whatsapp.text("Oi"))
    assert "may have arrived" in (await desk.reaches("failed")).delivery_detail
    assert whatsapp.tries == 1


async def test_a_file_goes_as_what_whatsapp_can_show(whatsapp, desk):
    await whatsapp.tell(whatsapp.text("Oi"))
    await whatsapp.next_sent()
    small = b"\xff\xd8\xff\xe0" + bytes(100)
    files = [await desk.upload(b"%PDF-1.4", "document", "application/pdf", "honorários.pdf")]
    files.append(await desk.upload(small, "image", "image/jpeg", "mapa.jpg"))
    await desk.write(attachments=files)
    table, picture = (await whatsapp.next_sent())["document"], (await whatsapp.next_sent())["image"]
    assert (table["filename"], table["content"], picture["content"]) == ("honorários.pdf", b"%PDF-1.4", small)


@pytest.mark.parametrize(
    ("text", "choices", "kind"),
    [
        ("Qual?", ["Manhã", "Tarde", "Noite"], "button"),
        ("Qual? " * 200, ["Manhã", "Tarde"], "list"),
        ("Qual?", [f"Dia {day}" for day in range(10)], "list"),
    ],
    ids=["few", "long text", "many"],
)
async def test_choices_are_buttons_or_a_list_and_a_tap_is_the_choice(text, choices, kind, stand_in, desk, model):
    await desk.connect(whatsapp := await stand_in(WhatsApp()), root={"may_offer_choices": True})
    model.play(Sofia=[calling("offer_choices", text=text, choices=choices), "ok"])
    await whatsapp.tell(whatsapp.text("Oi"))
    sent = await whatsapp.next_sent()
    assert sent["interactive"]["type"] == kind
    await whatsapp.tell(whatsapp.tap(sent, 2))
    assert (await desk.heard())[-1].text == choices[1]


async def test_a_reply_to_a_late_message_becomes_one_template(with_template, desk, model):
    model.play(Sofia="Uma frase longa. " * 400)
    await with_template.tell(with_template.text("Oi", ago=DAYS_3, name="Ana\n  Maria"))
    assert "'retomar' was sent in its place" in (await desk.reaches("failed")).delivery_detail
    (sent,) = with_template.sent
    assert sent["template"]["components"][0]["parameters"] == [{"type": "text", "text": "Ana Maria"}]
    assert len(await desk.messages()) > 2


async def test_with_no_template_a_late_reply_fails_in_sight(whatsapp, desk):
    await whatsapp.tell(whatsapp.text("Oi", ago=DAYS_3))
    assert "has no template" in (await desk.reaches("failed")).delivery_detail
    assert whatsapp.tries == 0


async def test_someone_who_opted_out_gets_no_template(with_template, desk):
    await with_template.tell(with_template.text("PARE", ago=DAYS_3))
    assert "opted out" in (await desk.reaches("failed")).delivery_detail
    assert with_template.tries == 0


async def test_a_reminder_past_the_window_is_the_template(with_template, desk, model):
    about = {"contact": {"address": "+55 (31) 98888-7777", "name": "Ana"}, "connection": "vendas"}
    await desk.ScheduleFollowUp(**about, due_time={"seconds": int(time.time())}, instruction="Lembre da consulta")
    sent = await with_template.next_sent()
    assert (sent["to"], sent["template"]["name"]) == (f"+{PHONE}", "retomar")
    assert (await desk.reaches("sent")).text == "[template] retomar; Ana"
    await with_template.tell(with_template.status(sent, "read"), with_template.text("Sim"))
    await with_template.next_sent()
    assert "[template] retomar" in prompt(model.calls[-1])
    assert (await desk.messages())[0].delivery_state == DELIVERY_STATE_READ


def test_the_stage_chooses_the_template_and_no_parameter_goes_empty():
    templates = [
        WhatsAppTemplate(name="any"),
        WhatsAppTemplate(name="prefix", stages=["SDR*"]),
        WhatsAppTemplate(name="exact", stages=["SDR 2"], parameters=["{{contact.fields.cpf}}"]),
    ]
    contact = Contact(fields={"cpf": "1"})
    assert [template_for(templates, contact, stage).name for stage in ("", "Closer", "sdr 1", "SDR 2")] == [
        "any",
        "any",
        "prefix",
        "exact",
    ]
    with pytest.raises(CallError, match=r"contact\.fields\.cpf"):
        template_for(templates, Contact(), "SDR 2")


def test_a_national_number_gets_its_country_and_an_id_is_no_number():
    assert {digits_of(written, "BR") for written in ("(31) 98888-7777", PHONE, f"{PHONE}:2@s.whatsapp.net")} == {PHONE}
    assert digits_of("+79991234567", "BR") == "79991234567"
    with pytest.raises(CallError):
        digits_of("cliente-12345678", "BR")


async def test_named_parameters_a_header_and_buttons_are_sent(stand_in, desk):
    written = """
        workspace: w
        connections:
          - whatsapp:
              templates:
                - name: pedido
                  parameters: {nome: "{{contact.name}}"}
                  header: {document: "https://loja.example/{{contact.name}}/guia.pdf"}
                  buttons: {urls: {2: "{{contact.name}}"}, codes: {3: VOLTE10}}
    """
    (whatsapp := await stand_in(WhatsApp())).templates["pedido", "pt_BR"] = {"nome"}
    await desk.connect(whatsapp, templates=load_text(written).file.connections[0].whatsapp.templates)
    about = {"contact": {"address": PHONE, "name": "Ana/Bia"}, "connection": "vendas"}
    await desk.ScheduleFollowUp(**about, due_time={"seconds": int(time.time())}, instruction="Lembre")
    guide = {"link": "https://loja.example/Ana%2FBia/guia.pdf", "filename": "guia.pdf"}
    code = {"type": "coupon_code", "coupon_code": "VOLTE10"}
    assert (await whatsapp.next_sent())["template"]["components"] == [
        {"type": "header", "parameters": [{"type": "document", "document": guide}]},
        {"type": "body", "parameters": [{"type": "text", "parameter_name": "nome", "text": "Ana/Bia"}]},
        {"type": "button", "sub_type": "url", "index": 1, "parameters": [{"type": "text", "text": "Ana%2FBia"}]},
        {"type": "button", "sub_type": "copy_code", "index": 2, "parameters": [code]},
    ]
    assert (await desk.reaches("sent")).text == "[template] pedido; nome: Ana/Bia"


async def test_a_number_that_the_business_app_shares_is_never_sent_more_than_it_takes(whatsapp, desk):
    whatsapp.is_on_biz_app, phones = True, [f"55319000000{n}" for n in range(10, 13)]
    await whatsapp.tell(*(whatsapp.text("Oi", phone) for phone in phones))
    await asyncio.gather(*(desk.write("Uma frase longa. " * 2_200, phone) for phone in phones))
    await until(lambda: len(whatsapp.sent) == 33)
    assert whatsapp.violations == []
