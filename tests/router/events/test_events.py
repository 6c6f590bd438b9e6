"""What happens in a workspace comes once, in order, through one cursor."""

import asyncio
from contextlib import aclosing

from repasse.runtime.paging import write_token
from repasse.v1.config_pb2 import PublishSandboxRequest
from tests.router.office import PHONE, Office, agent, seconds, using
from tests.support.fake_model import Answer
from tests.support.refusals import refused
from tests.support.storage import sql
from tests.support.waiting import eventually


class Follower:
    def __init__(self, office, cursor=""):
        self.office, self.cursor, self.events = office, cursor, []

    async def read(self, page_size=0):
        found = []
        while True:
            page = await self.office.ListEvents(cursor=self.cursor, page_size=page_size)
            self.cursor = page.cursor
            if not (page.events or page.incomplete):
                self.events += found
                return found
            found += page.events

    async def news(self, prefix=""):
        """Each new event's type, with the particular that says most."""
        keys = "changed", "state", "status", "stage"
        return [
            " ".join([event.type, *[event.data[key] for key in keys if key in event.data][:1]])
            for event in await self.read()
            if event.type.startswith(prefix)
        ]


async def test_each_cause_gives_its_events_once(open_office, model):
    office = await open_office(agent("Sofia", funnel="Comercial"))
    follower = Follower(office)
    calls = [("move_deal", {"stage": "SDR"}), ("add_tag", {"tag": "diabético"}), ("add_note", {"text": "segredo"})]
    model.play(Sofia=lambda call: "resposta" if call.tool_results else Answer(calls=calls))

    for _ in range(2):
        turn = await office.send("pergunta", request_id="once")
    assert await follower.news() == [
        "contact.created",
        "deal.moved Triagem",
        "message.received",
        "contact.updated notes,tags",
        "deal.moved SDR",
        "turn.ended completed",
    ]
    contact, ended = await office.contact(), follower.events[-1]
    assert (ended.data["turn_id"], ended.conversation_id) == (turn.id, turn.conversation_id)
    assert {(event.workspace, event.contact_id) for event in follower.events} == {(office.workspace, contact.id)}

    model.play()
    for _ in range(2):
        await office.AddTag(address=PHONE, tag="vip")
        await office.UpdateContact(address=PHONE, contact={"name": "Joana", "fields": {"cidade": "Ipatinga"}})
        await office.AddNote(address=PHONE, text="segredo", request_id="note")
        await office.MoveDeal(address=PHONE, funnel="Comercial", stage="Closer", request_id="move")
        await office.send("PARE")
    assert await follower.news(("contact", "deal")) == [
        "contact.updated tags",
        "contact.updated fields,name",
        "contact.updated notes",
        "deal.moved Closer",
        "contact.updated opted_out",
        "contact.opted_out",
    ]

    for _ in range(2):
        await office.PauseConversation(conversation_id=turn.conversation_id)
    assert await follower.news() == ["conversation.updated paused"]
    await office.send()
    assert await follower.news(("message", "turn")) == ["message.received", "turn.ended paused"]

    other = (await office.CreateContact(address="joana@example.com")).contact
    await office.send(contact={"address": PHONE, "aliases": ["joana@example.com"]})
    assert await follower.news("contact") == [
        "contact.created",
        "contact.merged",
        "contact.updated addresses,merged_ids",
    ]
    assert {"merged_id": other.id} in [event.data for event in follower.events]

    for word in ("pergunta", "resposta", "segredo", "diab", "Joana", "Ipatinga", PHONE):
        assert word not in str(follower.events)
    ids = [event.id for event in follower.events]
    assert [event.id for event in await Follower(office).read(page_size=1)] == ids
    exported = [record.event.id async for record in office.ExportContact(address=PHONE, include_events=True)]
    assert sorted(filter(None, exported)) == sorted(set(ids))
    assert not await office.records("event")

    await office.EraseContact(address=PHONE)
    (erased,) = await Follower(office).read()
    assert (erased.type, erased.contact_id, erased.data) == ("contact.erased", contact.id, {"merged_ids": other.id})
    assert await follower.read() == [erased]


async def test_a_delivery_gives_an_event_for_each_step_forward(open_office):
    office = await open_office(agent("Sofia"))
    follower = Follower(office)

    async def record():
        return await office.RecordMessage(contact={"address": PHONE}, text="oi", deliver=True)

    async def report(message, *states):
        for state in states:
            await office.ReportDeliveries(reports=[{"id": message.id, "state": f"DELIVERY_STATE_{state}"}])

    first = (await record()).message
    for _ in range(2):
        await office.AckDeliveries(ids=[first.id])
    await report(first, "SENT", "READ", "DELIVERED", "READ")
    assert await follower.news(("message", "delivery")) == [
        "message.recorded",
        "delivery.updated sent",
        "delivery.updated read",
    ]
    assert follower.events[-1].data["message_id"] == first.id
    assert follower.events[-1].contact_id == follower.events[0].contact_id

    await report((await record()).message, "SENT", "SENT", "FAILED", "FAILED")
    assert await follower.news("delivery") == ["delivery.updated sent", "delivery.updated failed", "delivery.failed"]

    await office.outcome(accepted := await office.enqueue())
    await office.PauseConversation(conversation_id=accepted.conversation_id)
    assert await follower.news("delivery") == ["delivery.updated withdrawn"]


async def test_a_stream_misses_nothing_of_concurrent_writers(open_office, model):
    office = await open_office(agent("Sofia"))
    model.play(Sofia=using("add_note", "ok", text="nota"))
    await office.send(address="before")

    async def talk(address):
        return [(await office.send(address=address)).id for _ in range(2)]

    async with asyncio.timeout(60), aclosing(office.StreamEvents(cursor="now")) as stream:
        first = await anext(stream)
        assert not first.events
        talks, streamed = asyncio.gather(*(talk(f"c{number}") for number in range(6))), []
        while len(streamed) < 6 * 7:
            streamed += (await anext(stream)).events
    by_conversation = {}
    for event in streamed:
        by_conversation.setdefault(event.conversation_id, []).append(event.data.get("turn_id", event.type))
    assert len(by_conversation.pop("")) == 6 * 3
    expected = [["message.received", one, "message.received", two] for one, two in await talks]
    assert sorted(by_conversation.values()) == sorted(expected)
    listed = await Follower(office, first.cursor).read()
    assert sorted(event.id for event in streamed) == sorted(event.id for event in listed)


async def test_a_cursor_that_cannot_be_followed_is_refused(open_office, stack):
    office, neighbour = await open_office(agent("Sofia")), await open_office(agent("Sofia"))
    for cursor in (
        "?",
        write_token((office.workspace, 1)),
        write_token((office.workspace, -2, 0)),
        (await neighbour.ListEvents()).cursor,
    ):
        with refused("INVALID_ARGUMENT", "cursor"):
            await office.ListEvents(cursor=cursor)

    early = (await office.ListEvents()).cursor
    await office.send()
    late = (await office.ListEvents(cursor="now")).cursor
    await office.publish(agent("Sofia"), retention={"events": seconds(0.001)})

    async def are_deleted():
        for service in ("router", "crm"):
            await sql(
                stack, service, f"UPDATE {service}_event_heads SET sweep_at = 0 WHERE workspace = '{office.workspace}'"
            )
        return not (await office.ListEvents()).events

    await eventually(are_deleted)
    with refused("CURSOR_EXPIRED"):
        await office.ListEvents(cursor=early)
    with refused("CURSOR_EXPIRED"):
        await anext(office.StreamEvents(cursor=early))
    assert (await office.ListEvents(cursor=late)).cursor == late


async def test_a_sandbox_and_a_job_have_their_own_events(open_team, sqlite_stack):
    office = await open_team(agent("Sofia"))
    await sqlite_stack.config.PublishSandbox(PublishSandboxRequest(workspace=office.workspace))
    twin = Office(sqlite_stack, f"{office.workspace}~sandbox", "")
    await twin.send()
    job = await office.job()
    assert await Follower(twin).news() == ["contact.created", "message.received", "turn.ended completed"]
    (ended,) = await Follower(office).read()
    assert (ended.data["turn_id"], ended.contact_id, ended.conversation_id) == (job.id, "", "")
