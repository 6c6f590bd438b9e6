"""What a turn is told besides a contact's details: opt-out, source, notes and the usual tags."""

import pytest

from repasse.crm.storage import usual_tags
from tests.crm.office import LID, PHONE
from tests.support.waiting import eventually


async def test_only_a_mask_that_names_it_clears_an_opt_out(office):
    record = await office.resolve()
    await office.ResolveContact(address=PHONE, opt_out=True)
    await office.apply(record, {"update_contact": {"name": "Ana"}})
    for paths in ([], ["*"], ["name"]):
        assert (await office.UpdateContact(address=PHONE, update_mask={"paths": paths})).contact.opted_out
    assert (await office.resolve()).opted_out
    assert not (await office.UpdateContact(address=PHONE, update_mask={"paths": ["opted_out"]})).contact.opted_out


@pytest.mark.parametrize("first", [PHONE, LID])
async def test_a_merge_keeps_either_opt_out_and_the_first_source(office, first):
    await office.resolve(PHONE)
    await office.ResolveContact(address=first, source={"id": "first"}, opt_out=True)
    for address in (PHONE, LID):
        await office.ResolveContact(address=address, source={"id": "later"})
    record, contact = await office.resolve(PHONE, LID, name="Ana"), await office.contact()
    assert (record.opted_out, record.source.id) == (contact.opted_out, contact.source.id) == (True, "first")


async def test_neither_agents_notes_nor_the_staffs_crowd_out_the_others(office):
    await office.apply(await office.resolve(LID), {"add_note": "someone else's"})
    record = await office.resolve()
    await office.AddNote(address=PHONE, text='staff\n"é"')
    changes = [{"add_note": str(number)} for number in range(7)]
    applied = await office.apply(record, *changes, turn_id="t")
    assert [note.text for note in applied.record.notes] == ['staff\n"é"', *"23456"]
    assert applied == await office.apply(record, *changes, turn_id="t")


async def test_the_usual_tags_are_those_that_contacts_share(office, neighbour, monkeypatch):
    monkeypatch.setattr(usual_tags, "FRESH_SECONDS", 0)
    for address in "ab":
        await office.apply(await office.resolve(address), {"add_tag": "VIP"}, {"add_tag": f"filho de {address}"})

    async def usual():
        return (await office.resolve()).usual_tags

    assert await eventually(usual) == ["VIP"]
    assert not (await neighbour.resolve()).usual_tags
