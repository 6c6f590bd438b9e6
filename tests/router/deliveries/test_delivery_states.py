"""What became of each message that was sent: waiting, sent, delivered, read, or failed and why."""

import asyncio
import time
from itertools import permutations

import pytest

from repasse.runtime.errors import InvalidArgument
from repasse.v1.router_pb2 import DeliveryState
from tests.router.conversations.test_connections import TO, connections
from tests.router.office import PHONE, Offices, agent, prompt
from tests.support.storage import sql
from tests.support.waiting import eventually


async def report(office, id_, state, detail=""):
    await office.ReportDeliveries(reports=[{"id": id_, "state": f"DELIVERY_STATE_{state.upper()}", "detail": detail}])


def shown(message):
    name = DeliveryState.Name(message.delivery_state).removeprefix("DELIVERY_STATE_").lower()
    return f"{name}: {message.delivery_detail}" if message.delivery_detail else name


async def last(office, address=PHONE):
    return shown((await office.records("message", address))[-1])


async def say(office, text="Olá", **fields):
    return (await office.RecordMessage(**TO | fields, text=text, deliver=True)).message


async def test_an_acknowledged_reply_is_sent_and_a_withdrawn_one_has_no_state(open_office):
    office = await open_office(agent("Ana"))
    await office.outcome(accepted := await office.enqueue())
    assert await last(office) == "waiting"
    await office.take(1)
    withdrawn = (await office.outcome(await office.enqueue())).replies[0]
    await office.PauseConversation(conversation_id=accepted.conversation_id)
    await report(office, withdrawn.id, "read")
    states = [shown(each) for each in await office.records("message")]
    assert states == ["unspecified", "sent", "unspecified", "unspecified"]


async def test_the_state_is_the_same_whatever_the_order_of_the_reports(open_office):
    office = await open_office(agent("Ana"))
    cases = {("sent", "failed"): "failed: 131049", ("failed", "delivered"): "delivered", ("delivered", "read"): "read"}
    for states, expected in cases.items():
        for order in permutations(states):
            message = await say(office)
            for state in order:
                await report(office, message.id, state, "131049")
            assert await last(office) == expected, order
        message = await say(office)
        await asyncio.gather(*(report(office, message.id, state, "131049") for state in states * 2))
        assert await last(office) == expected
    assert await office.records("delivery") == []


async def test_a_split_message_has_got_as_far_as_its_slowest_part(open_office):
    office = await open_office(agent("Ana"))
    assert shown(await say(office, "palavra " * 700)) == "waiting"
    first, second = (each.id for each in await office.records("delivery"))
    steps = [(first, "read", "waiting"), (second, "sent", "sent"), (second, "failed", "failed: no reason was given")]
    for id_, state, expected in [*steps, (second, "delivered", "delivered"), (f"{first}.7", "failed", "delivered")]:
        await report(office, id_, state)
        assert await last(office) == expected


async def test_a_message_that_failed_is_shown_to_staff_and_not_to_the_model(open_team, model):
    office = await open_team(agent("Ana"))
    model.play(Ana=["Custa R$ 90.", "ok"])
    await office.enqueue()
    await report(office, (await office.take(1))[0].id, "failed", "x" * 3_000)
    failed = (await office.records("message"))[-1]
    assert (shown(failed), failed.withdrawn) == ("failed: " + "x" * 2_000, False)
    await office.send("e o preço?")
    assert "R$ 90" not in prompt(model.calls[-1])


async def test_a_template_that_fails_after_it_was_sent_is_added_to_the_history_once(open_office):
    office, stranger = await open_office(agent("Ana")), await open_office(agent("Ana"))
    await office.ScheduleFollowUp(**TO, due_time={"seconds": int(time.time())}, instruction="Lembre.")
    (notice,) = await office.take(1)
    message = await say(office)
    for id_ in (notice.id, message.id):
        await report(stranger, id_, "failed", "not theirs")
    await asyncio.gather(*(report(office, notice.id, "failed", "131050") for _ in range(3)))
    history = [(each.text, shown(each)) for each in await office.records("message")]
    assert history == [("Olá", "waiting"), ("[window closed]", "failed: 131050")]
    await office.EraseContact(address=PHONE)
    await report(office, notice.id, "failed", "131050")
    kept = f"SELECT body, part_states FROM router_messages WHERE id IN ('{notice.id}', '{message.id}')"
    assert await sql(office.stack, "router", kept) == [(None, None)]


async def test_a_report_needs_a_state_and_may_have_an_unknown_id(open_team):
    office = await open_team(agent("Ana"))
    for state in ("unspecified", "waiting"):
        with pytest.raises(InvalidArgument, match=r"reports\[0\].state"):
            await report(office, "any", state)
    for id_ in ("unknown", "notice_x@conv_y", "msg.²", "msg." + "9" * 200):
        await report(office, id_, "failed")


async def test_a_recorded_file_is_delivered_by_its_media_id(open_team):
    office = await open_team(agent("Ana"))
    with pytest.raises(InvalidArgument, match="media_id"):
        await say(office, attachments=[{"kind": "document"}])
    upload = await office.UploadMedia(content=b"%PDF-1.4", mime_type="application/pdf", file_name="boleto.pdf")
    file = {"kind": "document", "media_id": upload.media_id, "file_name": "boleto.pdf"}
    message = await say(office, "", attachments=[file])
    reply = (await office.take(1))[0].reply
    assert (reply.text, reply.channel_text, reply.attachments[0].media_id) == ("boleto.pdf", "", upload.media_id)
    assert (message.attachments[0].media_id, await last(office)) == (upload.media_id, "sent")


async def age(office, seconds):
    older = f"sequence = sequence - {seconds * 1_000_000} WHERE workspace = '{office.workspace}'"
    await sql(office.stack, "router", f"UPDATE router_deliveries SET {older}")


async def until_failed(office):
    async def failed():
        return [state for each in await office.records("message") if (state := shown(each)).startswith("failed")]

    return await eventually(failed)


async def test_by_default_only_a_connections_deliveries_expire(open_office):
    office = await open_office(agent("Ana"), connections=connections("vendas"))
    await say(office, contact={"address": "outro"}, own_backend=True)
    await say(office, "velha", connection="vendas")
    await age(office, 86_400)
    await say(office, "nova", connection="vendas")
    assert (await office.take(1, connection="vendas"))[0].reply.text == "nova"
    assert await until_failed(office) == ["failed: expired: not sent within 86,400 seconds"]
    assert await last(office, "outro") == "waiting"


async def test_every_delivery_expires_at_the_age_that_the_operator_sets(services, tmp_path):
    async with services(data_dir=tmp_path, delivery_expiry_seconds=60) as stack:
        office = await Offices(stack)(agent("Ana"))
        await say(office)
        await age(office, 60)
        assert await until_failed(office) == ["failed: expired: not sent within 60 seconds"]
        assert await office.records("delivery") == []
