"""Whether a message may go is judged when it is sent, and replies go before what the business started."""

import asyncio
import time

import pytest

from repasse.v1 import router_pb2 as pb
from tests.channels.stand_ins.server import Hold, until
from tests.channels.stand_ins.whatsapp import PHONE, WhatsApp, refusal
from tests.router.office import seconds
from tests.support.storage import sql
from tests.support.waiting import eventually

OTHER = "5531977776666"


def texts(whatsapp):
    return [sent["text"]["body"] for sent in whatsapp.sent]


@pytest.fixture
async def stuck(whatsapp, desk, model):
    """A reminder is in the outbox, and WhatsApp refuses the contact for now."""
    model.play(Sofia=["Olá", "Lembrete", "Certo"])
    await whatsapp.tell(whatsapp.text("Oi"))
    await desk.reaches("sent")
    whatsapp.refused.add(PHONE)
    await desk.remind()
    await until(lambda: whatsapp.tries > 1)


async def test_a_reminder_in_the_outbox_is_stopped_by_a_stop_word_that_is_still_answered(stuck, whatsapp, desk):
    await whatsapp.tell(whatsapp.text("PARE"))
    whatsapp.refused.clear()
    await desk.reaches("sent")
    assert (await desk.conversation()).waiting_reason == pb.WAITING_REASON_UNDELIVERABLE
    assert texts(whatsapp) == ["Olá", "Certo"]


async def test_a_reminder_waits_for_what_the_contact_has_written_to_leave_the_inbox(stuck, whatsapp, desk):
    whatsapp.download_script = [fetched := asyncio.Event()]
    await whatsapp.tell(whatsapp.file("document", b"%PDF", "application/pdf"), whatsapp.text("PARE"))
    whatsapp.refused.clear()
    offered = f"SELECT 1 FROM router_deliveries WHERE workspace = '{desk.workspace}' AND offers > 1 AND postponed"
    await eventually(lambda: sql(desk.stack, "router", offered))
    fetched.set()
    await desk.reaches("sent")
    assert "Lembrete" not in texts(whatsapp)


async def test_a_reminder_that_a_pause_stops_reaches_the_queue(stuck, whatsapp, desk):
    await desk.write("Aqui é a Bia", pause=True)
    whatsapp.refused.clear()
    await desk.reaches("sent")
    assert texts(whatsapp) == ["Olá", "Aqui é a Bia"]
    assert (await desk.conversation()).waiting_reason == pb.WAITING_REASON_UNDELIVERABLE


async def test_a_follow_up_to_a_silence_that_has_ended_is_withdrawn(stand_in, desk, model):
    rule = {"stages": ["Triagem"], "after": seconds(0.3), "move_to": "SDR", "instruction": "Retome"}
    await desk.connect(whatsapp := await stand_in(WhatsApp()), root={"funnel": "Comercial", "follow_ups": [rule]})
    model.play(Sofia=["Olá", "Ainda aí?", "Certo"])
    whatsapp.script = [None, *(refusal(131056) for _ in range(5))]
    await whatsapp.tell(whatsapp.text("Oi"))
    await until(lambda: whatsapp.tries > 1)
    await whatsapp.tell(whatsapp.text("Voltei"))
    whatsapp.script.clear()
    await until(lambda: len(whatsapp.sent) > 1)
    assert texts(whatsapp) == ["Olá", "Certo"]


async def test_a_reply_that_waits_is_withdrawn_by_a_takeover_even_after_a_hand_back(whatsapp, desk):
    whatsapp.script = [refusal(130429) for _ in range(20)]
    await whatsapp.tell(whatsapp.text("Oi"))
    await until(lambda: whatsapp.tries)
    await desk.write("Aqui é a Bia", pause=True)
    await desk.ResumeConversation(conversation_id=(await desk.conversation()).id)
    whatsapp.script.clear()
    assert (await whatsapp.next_sent())["text"]["body"] == "Aqui é a Bia"
    assert (await desk.withdrawn()).text == "ok"


async def test_contacts_who_are_refused_and_a_crowd_of_notices_leave_places_for_a_reply(whatsapp, desk):
    refused, crowd = ([f"5531{group}000000{n}" for n in range(10, 28)] for group in (91, 92))
    whatsapp.refused, whatsapp.script = set(refused), [hold := Hold()] * 16
    for phone in (*refused, *crowd):
        whatsapp.text("Opens the stand-in's window", phone)
        about = {"contact": {"address": phone}, "connection": "vendas"}
        await desk.SendMessage(**about, text="Oi", sent_at={"seconds": int(time.time()) - 7_200})
        await desk.RecordMessage(**about, text="Promoção", deliver=True)
    await until(lambda: len(whatsapp.sent) == 16)
    await whatsapp.tell(whatsapp.text("Oi", OTHER))
    await until(lambda: len(whatsapp.sent) > 16)
    assert texts(whatsapp)[16:] == ["ok"]
    hold.released.set()
    await until(lambda: len(whatsapp.sent) == 19)
