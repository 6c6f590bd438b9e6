"""The business writes first, and mends who a contact is."""

from repasse.team.agents import debounce
from repasse.v1.workspace_pb2 import Agent
from tests.router.office import PHONE, agent, prompt
from tests.router.sale import CONTACT, OFFER, in_days, open_shop, whatsapp
from tests.support.refusals import refused

OTHER = "5531977776666"


def write(office, **fields):
    return office.RecordMessage(**{"contact": CONTACT, "text": "Olá", "deliver": True, **fields})


async def test_with_no_connection_named_it_goes_through_the_only_one(open_office):
    office = await open_shop(open_office)
    await office.ImportContacts(rows=[{"address": f"+{PHONE}"}, {"address": f"+{OTHER}"}])
    await write(office)
    await office.ScheduleFollowUp(contact={"address": OTHER}, due_time=in_days(0), template="lembrete")
    assert {delivery.address for delivery in await office.take(2, connection="vendas")} == {PHONE, OTHER}


async def test_a_conversation_that_was_only_noted_gets_the_connection_too(open_team):
    office = await open_shop(open_team)
    id_ = (await write(office, deliver=False)).conversation_id
    await office.RecordMessage(conversation_id=id_, text="E aí?", deliver=True)
    assert (await office.take(1, connection="vendas"))[0].reply.text == "E aí?"


async def test_with_several_it_is_refused_unless_a_backend_carries_it(open_team):
    office = await open_shop(open_team, file={"connections": [whatsapp(), whatsapp(name="suporte")]})
    with refused("CONNECTION_REQUIRED"):
        await write(office)
    with refused("CONNECTION_REQUIRED"):
        await office.ScheduleFollowUp(contact=CONTACT, due_time=in_days(1), instruction="Lembre.")
    await write(office, own_backend=True)
    await write(office, channel="sms")
    assert {(one.channel, one.connection) for one in await office.take(2)} == {("whatsapp", ""), ("sms", "")}


async def test_a_template_is_recorded_with_its_text_or_refused(open_team, model):
    office = await open_shop(open_team)
    for template, reason in (("outra", "TEMPLATE_NOT_FOUND"), ("oferta", "TEMPLATE_UNUSABLE")):
        with refused(reason):
            await write(office, text="", template=template)
    await office.UpdateContact(address=PHONE, contact={"name": "Ana\n{{1}}"})
    message = (await write(office, text="", template=OFFER["name"])).message
    assert (message.text, message.template) == ("Oi, Ana {{1}}! Sai por R$ 340.", "oferta")
    model.play(Sofia="Sim, R$ 340,00.")
    assert (await office.send("vale ainda?", connection="vendas")).replies[0].text == "Sim, R$ 340,00."
    await office.send("PARE", connection="vendas")
    with refused("OPTED_OUT"):
        await write(office, text="", template="oferta")


async def test_only_messages_from_a_connection_wait_for_a_burst_by_default(open_team):
    assert (debounce(Agent(), from_connection=False), debounce(Agent(debounce={}), from_connection=True)) == (0, 0)
    office = await open_team(agent("Sofia"), connections=[whatsapp()])
    turn = await office.outcome(await office.enqueue(connection="vendas"))
    first = (await office.ListMessages(conversation_id=turn.conversation_id)).messages[0]
    assert turn.end_time.ToMilliseconds() - first.create_time.ToMilliseconds() >= 4_000


async def test_two_contacts_and_their_conversations_become_one(open_office, model):
    office = await open_shop(open_office)
    await office.send("primeira")
    await office.send("segunda", OTHER)
    older, newer = await office.conversation(), await office.conversation(OTHER)
    for _ in range(2):
        merged = (await office.MergeContacts(contact_id=newer.contact_id, other_contact_id=older.contact_id)).contact
    assert (merged.id, set(merged.addresses)) == (older.contact_id, {PHONE, OTHER})
    assert (await office.send("terceira", OTHER)).conversation_id == older.id
    assert "primeira" in prompt(model.calls[-1]) and "segunda" in prompt(model.calls[-1])
    with refused("CONTACT_NOT_FOUND"):
        await (await open_shop(open_office)).MergeContacts(contact_id=merged.id, other_contact_id=merged.id)


async def test_nothing_more_goes_to_an_address_that_was_removed(open_office):
    office = await open_shop(open_office)
    await office.send()
    own = await office.conversation()
    with refused("LAST_ADDRESS"):
        await office.RemoveAddress(contact_id=own.contact_id, address=PHONE)
    await office.AddAddress(contact_id=own.contact_id, address=OTHER)
    await office.RecordMessage(conversation_id=own.id, text="Seu exame", deliver=True)
    for _ in range(2):
        assert (await office.RemoveAddress(contact_id=own.contact_id, address=f"+{PHONE}")).contact.addresses == [OTHER]
    await office.RecordMessage(conversation_id=own.id, text="Seu resultado", deliver=True)
    assert (await office.take(1))[0].address == OTHER
    assert "address was taken" in (await office.ListMessages(conversation_id=own.id)).messages[2].delivery_detail
    stranger = await office.send("quem é?")
    assert (stranger.conversation_id != own.id, await office.history()) == (True, ["quem é?", "ok"])
