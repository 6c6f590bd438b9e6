"""Deliveries: in order, shared between backends, and offered until acknowledged."""

import asyncio

from repasse.v1.router_pb2 import NOTICE_KIND_TURN_FAILED
from tests.router.office import BROKEN, PHONE, agent, seconds, status

LONG = "\n\n".join(f"Parágrafo {number}. " + "palavra " * 120 for number in range(5)).strip()


async def test_an_enqueued_message_is_answered_through_the_outbox_once(open_office, model):
    office = await open_office(agent("Ana"))
    accepted, again = await office.enqueue(request_id="r1"), await office.enqueue(request_id="r1")
    assert (accepted.duplicate, again.duplicate, again.conversation_id) == (False, True, accepted.conversation_id)
    (delivery,) = await office.take(1)
    turn = await office.outcome(accepted)
    assert (delivery.reply, delivery.turn_id, delivery.attempt) == (turn.replies[0], turn.id, 1)
    assert (delivery.agent_id, delivery.channel, delivery.address) == ("team", "whatsapp", PHONE)
    await office.AckDeliveries(ids=[delivery.id, "unknown"])
    assert (await office.records("delivery"), len(model.calls)) == ([], 1)


async def test_a_reply_to_a_waiting_call_or_a_job_stays_out_of_the_outbox(open_office):
    office = await open_office(agent("Ana"))
    await office.send()
    assert status(await office.outcome(await office.EnqueueMessage(text="job"))) == "completed"
    await office.enqueue(address="outro")
    assert [delivery.address for delivery in await office.take(1)] == ["outro"]


async def test_only_the_oldest_part_is_on_offer_and_again_after_its_deadline(open_office, model):
    office = await open_office(agent("Ana"))
    model.play(Ana=LONG)
    turn = await office.outcome(await office.enqueue())
    assert [len(reply.text) <= 4096 for reply in turn.replies] == [True, True]
    offers = await office.take(2, ack=False, ack_deadline=seconds(1))
    assert [(offer.id, offer.attempt) for offer in offers] == [(turn.replies[0].id, 1), (turn.replies[0].id, 2)]
    assert [delivery.reply for delivery in await office.take(2)] == list(turn.replies)


async def test_streams_share_the_deliveries_and_hold_only_as_many_as_they_ask(open_office):
    office = await open_office(agent("Ana"))
    for number in range(6):
        await office.outcome(await office.enqueue(address=f"c{number}"))
    slow = office.StreamDeliveries(max_unacknowledged=2)
    held = [(await anext(slow)).delivery for _ in range(2)]
    others = await office.take(4)
    assert len({delivery.id for delivery in held + others}) == 6
    waiting = asyncio.ensure_future(anext(slow))
    await office.AckDeliveries(ids=[held[0].id])
    await office.enqueue(address="novo")
    assert (await waiting).delivery.address == "novo"
    await slow.aclose()


async def test_a_stream_takes_only_its_channel_and_its_workspace(open_office):
    office, other = await open_office(agent("Ana")), await open_office(agent("Bia"))
    await other.outcome(await other.enqueue(channel="sms"))
    await office.outcome(await office.enqueue())
    await office.enqueue(channel="sms")
    (delivery,) = await office.take(1, channel="SMS", ack=False)
    assert (delivery.channel, delivery.reply.agent) == ("sms", "Ana")
    await other.AckDeliveries(ids=[delivery.id])
    assert delivery.id in [waiting.id for waiting in await office.records("delivery")]


async def test_a_failed_turn_sends_its_apology_and_then_a_notice(open_office, model):
    office = await open_office(agent("Ana"))
    model.play(Ana=BROKEN)
    await office.enqueue()
    apology, notice = await office.take(2)
    assert (apology.reply.text[:8], notice.notice.kind) == ("Desculpe", NOTICE_KIND_TURN_FAILED)
