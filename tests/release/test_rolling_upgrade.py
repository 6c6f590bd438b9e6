"""A released replica of each service serves beside today's, on one database and the same conversations."""

import uuid
from contextlib import AsyncExitStack
from functools import partial
from types import SimpleNamespace

import pytest

from repasse.v1.config_pb2 import CreateApiKeyRequest
from repasse.v1.crm_pb2 import CreateContactRequest, GetContactRequest, UpdateContactRequest
from repasse.v1.router_pb2 import DELIVERY_STATE_FAILED, DELIVERY_STATE_SENT, RecordMessageRequest
from tests.release.backend import LID
from tests.release.offices import CONSULTING, has_read_the_document_and_the_secret, office_at, open_office
from tests.replicas.pair import frozen
from tests.router.office import PHONE, Hold, calling, prompt, remarks, said, status
from tests.support.fake_model import Answer
from tests.support.processes import Deployment
from tests.support.refusals import refused
from tests.support.stack import SERVICES
from tests.support.waiting import eventually

CLOSING = Answer(calls=[("move_deal", {"stage": "Closer"}), ("add_note", {"text": "Quer fechar."})])


@pytest.fixture(scope="module")
async def sides(release, postgres, variables, tmp_path_factory):
    """Every call between services goes to the other side. The release starts first, and today's migrate under it."""
    url = postgres.new_database()
    old, new = (Deployment(tmp_path_factory.mktemp(name), url, env=variables) for name in ("released", "today"))
    for process in old.processes:
        process.forker = release.forker
    for one, other in ((old, new), (new, old)):
        for process in one.processes:
            peers = set(SERVICES) - {process.service}
            process.env |= {f"REPASSE_{peer.upper()}_ADDRESS": other.address_of(peer) for peer in peers}
    async with AsyncExitStack() as exits:
        for deployment in (old, new):
            await exits.enter_async_context(deployment)
        clients = [await exits.enter_async_context(deployment.client()) for deployment in (old, new)]
        yield [
            SimpleNamespace(deployment=deployment, router=deployment["router"][0], client=client)
            for deployment, client in zip((old, new), clients, strict=True)
        ]
        for process in (*old.processes, *new.processes):
            assert "Traceback" not in process.log(), process.log()


@pytest.fixture(params=[1, -1], ids=["released first", "today's first"])
async def pair(request, sides, model, erp):
    """Both sides, each with its view of a new workspace. The first side made the workspace and its key."""
    first, second = sides[:: request.param]
    workspace = (await open_office(first.client, f"w{uuid.uuid4().hex}", erp)).workspace
    key = (await first.client.config.CreateApiKey(CreateApiKeyRequest(workspace=workspace, name="backend"))).key
    for side in sides:
        side.office = office_at(side.client.with_key(key), workspace)
    return first, second


async def test_the_sides_take_turns_in_one_conversation(pair, model):
    first, second = pair
    model.play(Sofia=[CONSULTING, "Consultei.", CLOSING, "A Aurora segue."], Aurora="Olá!")
    with frozen(second.router):
        opening = await first.office.send("consulte", request_id="1")
    assert has_read_the_document_and_the_secret(model.calls[1])
    with frozen(first.router):
        assert (await second.office.send("consulte", request_id="1")).replies == opening.replies
        assert said(await second.office.send("quero fechar")) == [("Sofia", "A Aurora segue.")]
    with frozen(second.router):
        assert said(await first.office.send("e agora?")) == [("Aurora", "Olá!")]

    history = ["consulte", "Consultei.", "quero fechar", "A Aurora segue.", "e agora?", "Olá!"]
    assert all(text in prompt(model.calls[-1]) for text in history[:-1])
    for side in pair:
        assert await side.office.history() == history
        assert [note.text for note in await side.office.records("note")] == ["Quer fechar."]
        assert (await side.office.GetTurn(id=opening.id)).turn.trail == opening.trail
        assert (await side.office.conversation()).HasField("follow_up_time")


async def test_a_turn_begun_by_one_side_is_finished_by_the_other(pair, model):
    first, second = pair
    model.play(Sofia=[CLOSING, hold := Hold(), CLOSING, "A Aurora segue."], Aurora="Olá!")
    with frozen(second.router):
        begun = await first.office.enqueue("quero fechar")
        await hold.reached()
        await first.office.enqueue("e agora?")
        first.router.kill()
    try:
        deliveries = await second.office.take(2)
    finally:
        await first.router.start()

    assert [(each.reply.agent, each.reply.text) for each in deliveries] == [
        ("Sofia", "A Aurora segue."),
        ("Aurora", "Olá!"),
    ]
    assert remarks(await first.office.outcome(begun), "restart")
    assert [note.text for note in await first.office.records("note")] == ["Quer fechar."]
    assert await first.office.records("delivery") == []


async def test_a_person_on_one_side_takes_over_a_turn_in_flight_on_the_other(pair, model):
    first, second = pair
    model.play(Sofia=[calling("add_note", text="rascunho"), hold := Hold("rascunho")])
    with frozen(second.router):
        waiting = first.office.start("oi")
        await hold.reached()
    await second.office.RecordMessage(contact={"address": PHONE}, text="Eu assumo.", pause=True, deliver=True)
    hold.release()

    assert status(await waiting) == "paused"
    assert [delivery.reply.text for delivery in await first.office.take(1)] == ["Eu assumo."]
    assert await first.office.history() == ["oi", "Eu assumo."]
    assert await first.office.records("note") == []


async def test_contacts_merge_and_are_erased_across_the_sides(pair):
    first, second = pair
    await first.office.send("m1", PHONE)
    await second.office.send("m2", LID)
    await first.office.send("m3", contact={"address": LID, "aliases": [PHONE]})
    assert await second.office.history(LID) == ["m1", "ok", "m2", "ok", "m3", "ok"]
    assert (await second.office.EraseContact(address=LID)).erased
    assert not (await first.office.ListConversations()).conversations
    assert not (await first.office.ListContacts()).contacts


async def test_a_released_acknowledgement_means_sent_and_a_released_message_takes_a_report(sides, erp):
    workspace = (await open_office(sides[0].client, f"w{uuid.uuid4().hex}", erp)).workspace
    old, new = (office_at(side.client, workspace) for side in sides)
    for office, text in ((new, "Olá"), (old, "palavra " * 700)):
        await office.RecordMessage(contact={"address": PHONE}, text=text, deliver=True)
    await old.take(2)
    (second_part,) = await new.records("delivery")
    await new.ReportDeliveries(reports=[{"id": second_part.id, "state": DELIVERY_STATE_FAILED}])
    assert [each.delivery_state for each in await new.records("message")] == [
        DELIVERY_STATE_SENT,
        DELIVERY_STATE_FAILED,
    ]


async def test_released_replicas_start_again_on_the_migrated_database(sides, model, erp):
    old, new = sides
    for process in old.deployment.processes:
        process.kill()
        process.spawn()
    for process in old.deployment.processes:
        await process.wait_until_healthy()
    office = await open_office(new.client, "restarted", erp)
    assert said(await office_at(old.client, office.workspace).send()) == [("Sofia", "ok")]


async def test_a_number_in_two_forms_stays_one_contact_and_a_released_merge_keeps_an_opt_out(sides, erp):
    workspace = (await open_office(sides[0].client, f"w{uuid.uuid4().hex}", erp)).workspace
    old, new = (side.client.crm for side in sides)

    async def create(crm, address):
        return (await crm.CreateContact(CreateContactRequest(workspace=workspace, address=address))).contact.id

    mexican = ("+52 55 1234 5678", "5215512345678")
    kept, gone = [await create(old, form) for form in mexican]
    assert kept != gone
    assert {await create(crm, form) for crm in (new, old) for form in mexican} == {kept}
    assert await create(new, "+54 11 2345-6789") == await create(old, "5491123456789")

    await create(old, LID)
    await new.UpdateContact(UpdateContactRequest(workspace=workspace, address=LID, contact={"opted_out": True}))
    # Today's router calls the released CRM.
    sender = {"address": mexican[0], "aliases": [LID]}
    await sides[1].client.router.RecordMessage(RecordMessageRequest(workspace=workspace, contact=sender, text="Olá"))
    assert (await new.GetContact(GetContactRequest(workspace=workspace, contact_id=kept))).contact.opted_out


async def test_a_released_replica_never_takes_a_lesser_key_for_an_owners(sides, erp):
    released, today = sides
    workspace = (await open_office(today.client, f"w{uuid.uuid4().hex}", erp)).workspace
    key = (await today.client.config.CreateApiKey(CreateApiKeyRequest(workspace=workspace, role="ROLE_ATTENDANT"))).key
    with refused("KEY_INVALID"):
        await released.client.with_key(key).config.CreateApiKey(CreateApiKeyRequest(workspace=workspace))
    # Each side's router asks the other side's config.
    for side in sides:
        with refused("KEY_INVALID"):
            await office_at(side.client.with_key(key), workspace).EraseContact(address=PHONE)


async def test_the_queue_follows_what_a_released_replica_does(sides, model, erp):
    workspace = (await open_office(sides[1].client, f"w{uuid.uuid4().hex}", erp)).workspace
    released, today = (office_at(side.client, workspace) for side in sides)
    await today.PauseConversation(conversation_id=(own := (await today.send()).conversation_id))
    await today.AssignConversation(conversation_id=own, assignee="Bia")

    async def comes_to(waiting):
        async def counted():
            return (await today.CountQueue()).assigned.get("Bia", 0) == waiting

        await eventually(counted)

    for end in (partial(released.RecordMessage, text="Oi"), released.ResumeConversation):
        await released.send()
        await comes_to(1)
        await end(conversation_id=own)
        await comes_to(0)
    await released.PauseConversation(conversation_id=own)
    await released.send()
    await comes_to(1)
