"""A conversation is one contact, on one channel and connection, with one root."""

import asyncio
import time

import pytest

from repasse.runtime.errors import InvalidArgument, NotFound
from repasse.v1.router_pb2 import DELIVERY_STATE_FAILED
from tests.router.office import PHONE, Hold, agent, prompt, sales, seconds
from tests.support.waiting import eventually

TO = {"contact": {"address": PHONE}}


def connections(*names, agent_id="team"):
    secret = "0123456789abcdef0123456789abcdef"
    service = {"url": "http://127.0.0.1:9", "instance": "loja", "api_key": secret, "webhook_token": secret}
    return [{"name": name, "agent": agent_id, "evolution": service | {"instance": name}} for name in names]


async def listed(office):
    return sorted(each.connection for each in (await office.ListConversations()).conversations)


async def test_each_connection_has_its_own_conversation_and_its_own_streams(open_office, model):
    office = await open_office(agent("Ana", debounce={}), connections=connections("vendas", "loja"))
    model.play(Ana=prompt)
    for name in ("vendas", "loja"):
        await office.outcome(await office.enqueue(f"oi, {name}", connection=name))
    await office.outcome(await office.enqueue(address="outro"))
    assert await listed(office) == ["", "loja", "vendas"]
    assert [(each.address, each.connection) for each in await office.take(1)] == [("outro", "")]
    for name, other, spend_limits in (("loja", "vendas", {}), ("vendas", "loja", {"channel": "whatsapp"})):
        (delivery,) = await office.take(1, connection=name, **spend_limits)
        assert (delivery.connection, delivery.channel, delivery.attempt) == (name, "whatsapp", 1)
        assert (name in delivery.reply.text, other in delivery.reply.text) == (True, False)
    assert sorted(each.connection for each in await office.records("conversation")) == ["loja", "vendas"]
    await office.EraseContact(address=PHONE)
    assert await listed(office) == [""]


async def test_a_connection_continues_a_backends_conversation_with_its_deliveries_and_its_turn(open_office, model):
    office = await open_office(agent("Ana", debounce={}))
    model.play(Ana=["um", hold := Hold("dois"), "três"])
    await office.outcome(first := await office.enqueue())
    await office.enqueue()
    await hold.reached()
    await office.publish(agent("Ana", debounce={}), connections=connections("vendas", "loja"))
    racing = await asyncio.gather(*(office.enqueue(connection=name) for name in ("vendas", "loja")))
    hold.release()
    heirs = [each.conversation_id == first.conversation_id for each in racing]
    assert sorted(heirs) == [False, True]
    taken = await office.take(3, connection="vendas" if heirs[0] else "loja")
    assert [each.reply.text for each in taken] == ["um", "dois", "três"]


async def test_a_request_that_names_no_connection_goes_to_the_latest_conversation(open_office):
    office = await open_office(agent("Ana", debounce={}), connections=connections("vendas", "loja"))
    for name in ("vendas", "loja", "vendas"):
        latest = (await office.send(connection=name)).conversation_id
        assert (await office.send()).conversation_id == latest
        assert (await office.RecordMessage(**TO, text="Olá")).conversation_id == latest
    due = {"due_time": {"seconds": int(time.time())}, "instruction": "Lembre."}
    assert (await office.ScheduleFollowUp(**TO, **due)).conversation_id == latest
    assert (await office.take(1, connection="vendas"))[0].conversation_id == latest
    other = await office.ScheduleFollowUp(**TO, **due, connection="loja")
    assert (await office.take(1, connection="loja"))[0].conversation_id == other.conversation_id != latest


async def test_a_silence_is_followed_up_only_where_the_contact_went_on(open_team):
    rule = {"stages": ["Triagem"], "after": seconds(1), "instruction": "Retome."}
    office = await open_team(sales(debounce={}), connections=connections("vendas", "loja"))
    for name in ("vendas", "loja"):
        await office.send(connection=name)
    await office.publish(sales(follow_ups=[rule], debounce={}), connections=connections("vendas", "loja"))
    assert (await office.WakeConversations(silent_for_at_most=seconds(60))).conversations == 2

    async def settled():
        planned = any(each.HasField("follow_up_time") for each in (await office.ListConversations()).conversations)
        return not planned and await office.records("delivery")

    assert [each.connection for each in await eventually(settled)] == ["loja"]


async def test_a_merge_joins_only_the_conversations_of_one_connection(open_office):
    office = await open_office(agent("Ana", debounce={}), connections=connections("vendas", "loja"))
    oldest = await office.send(connection="vendas")
    await office.send(address="outro", connection="vendas")
    apart = await office.send(address="outro", connection="loja")
    merged = await office.send(contact={"address": "outro", "aliases": [PHONE]}, connection="vendas")
    assert (merged.conversation_id, await listed(office)) == (oldest.conversation_id, ["loja", "vendas"])
    assert (await office.send(connection="loja")).conversation_id == apart.conversation_id


async def test_a_connection_gives_the_root_and_an_unknown_one_is_refused(open_team):
    roots = agent("Ana", id="a"), agent("Bia", id="b")
    office = await open_team(*roots, connections=connections("vendas", agent_id="b"))
    turn = await office.send(connection="vendas")
    assert turn.replies[0].agent == "Bia"
    for call in (office.send(connection="venda"), office.take(1, connection="venda")):
        with pytest.raises(NotFound, match="no connection is named 'venda'; the workspace has: vendas"):
            await call
    with pytest.raises(InvalidArgument, match="only goes with `contact`"):
        await office.RecordMessage(conversation_id=turn.conversation_id, connection="vendas", text="Olá")


async def test_removing_a_connection_fails_its_deliveries_until_a_backend_takes_over(open_office):
    office = await open_office(agent("Ana", debounce={}), connections=connections("vendas"))
    await office.outcome(first := await office.enqueue(connection="vendas"))
    await office.publish(agent("Ana", debounce={}))
    await office.RecordMessage(**TO, text="Olá?", deliver=True)

    async def drained():
        return not await office.records("delivery")

    await eventually(drained)
    failures = [(each.delivery_state, each.delivery_detail) for each in (await office.records("message"))[1:]]
    assert failures == [(DELIVERY_STATE_FAILED, "the connection 'vendas' was removed")] * 2
    assert (await office.enqueue()).conversation_id == first.conversation_id
    assert [(each.reply.text, each.connection) for each in await office.take(1)] == [("ok", "")]


async def test_the_windows_end_is_as_it_stands_when_a_delivery_is_offered(open_office):
    office = await open_office(agent("Ana", debounce={}))
    late, now = int(time.time()) - 3 * 86_400, int(time.time())
    await office.outcome(await office.enqueue(sent_at={"seconds": late}))
    assert (await office.conversation()).window_end_time.seconds == late + 86_400
    await office.send(sent_at={"seconds": now})
    assert (await office.take(1))[0].window_end_time.seconds == now + 86_400
    await office.enqueue(channel="sms")
    await office.RecordMessage(contact={"address": "outro"}, text="Olá", deliver=True)
    assert [each.HasField("window_end_time") for each in await office.take(2)] == [False, False]


async def test_evolution_api_has_no_window(open_office):
    office = await open_office(agent("Ana", debounce={}), connections=connections("loja"))
    await office.outcome(accepted := await office.enqueue(connection="loja"))
    one = (await office.GetConversation(conversation_id=accepted.conversation_id)).conversation
    shown = [one, *(await office.ListConversations()).conversations, *await office.take(1, connection="loja")]
    assert [each.HasField("window_end_time") for each in shown] == [False] * 3
