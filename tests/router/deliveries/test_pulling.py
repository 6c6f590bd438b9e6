"""`PullDeliveries` is the outbox for a caller with no stream."""

import asyncio

from tests.router.office import agent, seconds
from tests.support.refusals import refused


async def texts(office, **fields):
    return sorted(one.reply.text for one in (await office.PullDeliveries(**fields)).deliveries)


async def test_it_gives_each_conversations_oldest_and_again_after_its_deadline(open_office):
    office = await open_office(agent("Sofia"))
    for address, text in (("ana", "a1"), ("ana", "a2"), ("bia", "b1")):
        await office.RecordMessage(contact={"address": address}, text=text, deliver=True)
    (first,) = (await office.PullDeliveries(max_deliveries=1, ack_deadline=seconds(600))).deliveries
    assert (first.reply.text, await texts(office, ack_deadline=seconds(1))) == ("a1", ["b1"])
    (again,) = (await office.PullDeliveries(wait=seconds(20))).deliveries
    assert (again.reply.text, again.attempt) == ("b1", 2)
    await office.AckDeliveries(ids=[first.id, again.id])
    assert (await texts(office), await texts(office)) == (["a2"], [])


async def test_it_waits_for_a_reply_and_holds_back_what_may_no_longer_go(open_office):
    office = await open_office(agent("Sofia"))
    await office.RecordMessage(contact={"address": "ana"}, text="Promoção", deliver=True, automatic=True)
    await office.UpdateContact(address="ana", contact={"opted_out": True}, update_mask={"paths": ["opted_out"]})
    pulling = asyncio.ensure_future(texts(office, wait=seconds(20)))
    await office.enqueue()
    assert await pulling == ["ok"]


async def test_its_limits(open_team):
    office = await open_team(agent("Sofia"))
    for field, value in (("wait", seconds(21)), ("max_deliveries", 1_001), ("ack_deadline", seconds(601))):
        with refused("INVALID_ARGUMENT", field):
            await office.PullDeliveries(**{field: value})
    office.workspace = "misspelt"
    with refused("WORKSPACE_NOT_FOUND"):
        await office.PullDeliveries()
