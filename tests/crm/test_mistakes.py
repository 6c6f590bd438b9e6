"""Taking back a move, mending a note or an address, and the opt-out that outlasts an erasure."""

import pytest

from tests.crm.office import LID, PHONE
from tests.support.refusals import refused
from tests.support.storage import sql

WON, LOST = "Gerar Financeiro", "Desqualificado"


async def report(office):
    found = await office.GetFunnelReport(start_time={"seconds": 0})
    stages = {one.stage: one for one in found.stages if one.arrivals}
    return found.opened, found.won, found.lost, found.revenue_cents, stages, list(found.sources)


@pytest.mark.parametrize(("before", "mistake"), [("SDR", WON), ("SDR", LOST), ("SDR", "Triagem"), (WON, LOST)])
async def test_an_undo_leaves_the_deal_and_the_report_as_they_were(office, before, mistake):
    await office.resolve()
    deal, reported = await office.move(before, value_cents=100), await report(office)
    await office.move(mistake, value_cents=999)
    for _ in range(2):
        assert (await office.UndoDealMove(deal_id=deal.id, request_id="undo")).deal == deal
    assert await report(office) == reported
    *_, undone, undo = (await office.ListDealMoves()).moves
    assert (undone.undone, undo.is_undo, undo.from_stage, undo.stage) == (True, True, mistake, before)


async def test_undoing_the_move_that_opened_a_deal_deletes_it(office):
    await office.resolve()
    won, reported = await office.move(WON), await report(office)
    opened = await office.move("SDR")
    with refused("OPEN_DEAL_EXISTS"):
        await office.UndoDealMove(deal_id=won.id)
    for _ in range(2):
        assert not (await office.UndoDealMove(deal_id=opened.id, request_id="undo")).HasField("deal")
    assert (list((await office.contact()).deals), await report(office)) == ([won], reported)
    assert (await office.CountDeals(funnel="Comercial")).deals == {WON: 1}


async def test_an_undo_is_of_the_move_that_was_seen_and_of_this_workspace(office, neighbour):
    await office.resolve()
    deal = await office.move("SDR")
    with refused("STAGE_CHANGED"):
        await office.UndoDealMove(deal_id=deal.id, from_stage="Closer")
    with refused("DEAL_NOT_FOUND"):
        await neighbour.UndoDealMove(deal_id=deal.id)
    await office.imported({"channel_ids": ["a"], "stage": "SDR"})
    with refused("CANNOT_UNDO"):
        await office.UndoDealMove(deal_id=(await office.contact("a")).deals[0].id)


async def test_a_note_is_edited_and_deleted_only_in_its_workspace(office, neighbour):
    await office.resolve()
    note = (await office.AddNote(address=PHONE, text="Ligou.", author="Ana")).note
    with refused("NOTE_NOT_FOUND"):
        await neighbour.UpdateNote(note_id=note.id, text="Minha.")
    await neighbour.DeleteNote(note_id=note.id)
    edited = (await office.UpdateNote(note_id=note.id, text="Ligou ontem.", author="Bia")).note
    assert (edited.actor.name, edited.editor.name, await office.notes()) == ("Ana", "Bia", ["Ligou ontem."])
    for _ in range(2):
        await office.DeleteNote(note_id=note.id)
    assert await office.notes() == []


async def test_adding_an_address_merges_nobody(office):
    own, other = await office.resolve(), await office.resolve("5531977776666")
    for _ in range(2):
        assert (await office.AddAddress(contact_id=own.contact_id, address=LID)).contact.addresses == [PHONE, LID]
    with refused("ADDRESS_TAKEN"):
        await office.AddAddress(contact_id=own.contact_id, address="+55 31 7777-6666")
    assert (await office.contact("5531977776666")).id == other.contact_id


async def erase_after_an_opt_out(office):
    await office.resolve()
    contact = (await office.UpdateContact(address=PHONE, contact={"opted_out": True})).contact
    await office.DeleteContact(contact_id=contact.id)


@pytest.mark.parametrize("way_back", ["message", "import", "creation", "address"])
async def test_an_opt_out_outlasts_an_erasure(office, neighbour, way_back):
    await erase_after_an_opt_out(office)
    assert PHONE[-8:] not in repr(await sql(office.stack, "crm", "SELECT * FROM crm_opt_outs"))
    match way_back:
        case "message":
            await office.resolve("553188888888@s.whatsapp.net")
        case "import":
            await office.imported({"address": "+55 31 98888-8888"})
        case "creation":
            await office.CreateContact(address=PHONE)
        case "address":
            await office.AddAddress(contact_id=(await office.resolve(LID)).contact_id, address=PHONE)
    assert ((await office.contact()).opted_out, (await neighbour.resolve()).opted_out) == (True, False)


async def test_it_is_forgotten_for_someone_who_came_back_and_opted_in(office):
    await erase_after_an_opt_out(office)
    record = await office.resolve()
    await office.UpdateContact(address=PHONE, update_mask={"paths": ["opted_out"]})
    await office.DeleteContact(contact_id=record.contact_id)
    assert not (await office.resolve()).opted_out


async def test_it_outlasts_the_removal_of_its_address_too(office):
    record = await office.resolve(PHONE, LID)
    await office.UpdateContact(address=PHONE, contact={"opted_out": True})
    await office.ReleaseAddress(address=PHONE, contact_id=record.contact_id)
    assert (await office.resolve()).opted_out


async def test_a_merge_that_comes_after_an_erasure_brings_no_number_back(office):
    await office.resolve(LID)
    with refused("CONTACT_NOT_FOUND"):
        await office.ResolveContact(address=LID, aliases=[PHONE], only_merges=True)
    assert (await office.contact(LID)).addresses == [LID]


async def test_no_undo_reopens_a_deal_that_a_merge_closed(office):
    await office.resolve(LID)
    closed = await office.move("SDR", LID)
    await office.resolve()
    await office.resolve(PHONE, LID)
    await office.move(WON)
    with refused("CANNOT_UNDO"):
        await office.UndoDealMove(deal_id=closed.id)


async def test_a_note_is_changed_only_as_it_was_read_and_a_repeat_does_no_harm(office):
    await office.resolve()
    read = (await office.AddNote(address=PHONE, text="Ligou.")).note
    for _ in range(2):
        edited = (await office.UpdateNote(note_id=read.id, text="Ligou ontem.", etag=read.etag)).note
    with refused("ETAG_MISMATCH"):
        await office.UpdateNote(note_id=read.id, text="Não ligou.", etag=read.etag)
    with refused("ETAG_MISMATCH"):
        await office.DeleteNote(note_id=read.id, etag=read.etag)
    assert await office.notes() == ["Ligou ontem."]
    for _ in range(2):
        await office.DeleteNote(note_id=read.id, etag=edited.etag)
    assert await office.notes() == []
