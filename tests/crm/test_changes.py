from repasse.crm.storage.tables import metadata
from tests.crm.office import LID, PHONE
from tests.support.refusals import refused
from tests.support.storage import sql


async def test_a_turns_changes_apply_in_order(office):
    applied = await office.apply(
        await office.resolve(name="Maria"),
        {"add_tag": "Frio"},
        {"move_deal": "sdr"},
        {"add_note": "um"},
        {"update_contact": {"email": "m@example.com", "fields": {"idade": "66"}}},
        {"remove_tag": "frio"},
        {"add_tag": "Quente"},
        {"move_deal": "Closer"},
        {"update_contact": {"name": "Maria Lima", "fields": {"idade": "67"}}},
        {"add_note": "dois"},
    )
    record = applied.record
    assert not applied.skipped
    assert (record.deal.stage, record.tags, record.name) == ("Closer", ["Quente"], "Maria Lima")
    assert (record.email, record.fields) == ("m@example.com", {"idade": "67"})
    assert record == await office.record(record.contact_id)
    assert await office.notes() == ["um", "dois"]
    assert await office.moves() == [("", "Triagem"), ("Triagem", "SDR"), ("SDR", "Closer")]


async def test_a_persons_move_stands_against_the_turns_and_the_rest_applies(office):
    record = await office.resolve()
    await office.move("Desqualificado")
    applied = await office.apply(record, {"move_deal": "Closer"}, {"add_tag": "BPC"}, {"move_deal": "SDR"})
    assert (applied.record.deal.stage, applied.record.tags) == ("Desqualificado", ["BPC"])
    assert sorted(applied.skipped) == [0, 2]
    assert "someone else moved the deal to 'Desqualificado'" in applied.skipped[0]
    assert "Closer" not in await office.stages()


async def test_a_move_away_and_back_counts_as_someone_elses_move(office):
    record = await office.resolve()
    await office.move("SDR")
    await office.move("Triagem")
    applied = await office.apply(record, {"move_deal": "Closer"})
    assert (applied.record.deal.stage, list(applied.skipped)) == ("Triagem", [0])


async def test_a_moves_mark_changes_even_if_the_clock_went_back(office):
    contact_id = (await office.resolve()).contact_id
    await sql(
        office.stack,
        "crm",
        f"UPDATE crm_deals SET move_time = move_time + 3600000000 WHERE contact_id = '{contact_id}'",
    )
    before = await office.record(contact_id)
    await office.move("Desqualificado")
    await office.move("SDR")
    await office.move("Gerar Financeiro")
    after = await office.record(contact_id)
    assert (after.deal.stage, after.deal.move_time.ToMicroseconds() > before.deal.move_time.ToMicroseconds()) == (
        "Gerar Financeiro",
        True,
    )


async def test_a_move_to_where_someone_else_put_the_deal_is_not_a_skip(office):
    record = await office.resolve()
    await office.move("Closer")
    assert not (await office.apply(record, {"move_deal": "Closer"})).skipped
    assert len(await office.moves()) == 2


async def test_a_repeat_changes_nothing_and_shows_the_deal_as_it_is_even_after_a_move_and_a_merge(office):
    await office.resolve(LID)
    record = await office.resolve()
    changes = ({"move_deal": "SDR"}, {"move_deal": "Fechamento"}, {"add_note": "uma vez"})
    first = await office.apply(record, *changes, turn_id="t1")
    await office.move("Closer")
    await office.resolve(PHONE, LID)
    again = await office.apply(record, *changes, turn_id="t1")
    assert (again.skipped, list(first.skipped), again.record.deal.stage) == (first.skipped, [1], "Closer")
    assert ((await office.resolve()).deal.stage, await office.notes()) == ("Closer", ["uma vez"])


async def test_a_change_that_cannot_apply_is_skipped_and_fails_nothing(office):
    faulty = [
        {},
        {"move_deal": ""},
        {"move_deal": "Fechamento"},
        {"add_tag": " "},
        {"add_tag": "a\0b"},
        {"remove_tag": "x" * 201},
        {"add_note": ""},
        {"add_note": "a\0b"},
        {"update_contact": {"name": "Maria", "fields": {"a": "x" * 2001}}},
        {"update_contact": {"fields": {"a": "\0"}}},
        {"update_contact": {"fields": {str(n): "x" for n in range(101)}}},
    ]
    record = await office.resolve()
    applied = await office.apply(record, *faulty, {"add_note": "boa"})
    assert sorted(applied.skipped) == list(range(len(faulty)))
    assert [note.text for note in applied.record.notes] == await office.notes() == ["boa"]
    applied.record.ClearField("notes")
    assert applied.record == record
    assert "no funnel" in (await office.apply(record, {"move_deal": "SDR"}, funnel="")).skipped[0]


async def test_erasure_leaves_nothing_of_the_contact_in_any_table(office):
    async def traces(*marks):
        rows = {name: repr(await sql(office.stack, "crm", f"SELECT * FROM {name}")).lower() for name in metadata.tables}
        return {name for name, text in rows.items() if any(mark in text for mark in marks)}

    await office.apply(await office.resolve("bystander"), {"add_tag": "VIP"}, {"add_note": "fica"})
    bystander = await office.contact("bystander")
    ids = []
    for address in ("zuleide@example.com", "zuleide-2"):
        record = await office.resolve(address, name="Zuleide")
        ids.append(record.contact_id)
        await office.apply(
            record,
            *({"add_tag": tag} for tag in ("VIP", "filha da Zuleide", "mãe da Zuleide")),
            {"update_contact": {"fields": {"apelido": "Zuleide"}}},
        )
        await office.RemoveTag(address=address, tag="mãe da Zuleide")
        await office.AddNote(address=address, text="Zuleide ligou", request_id=f"note-{address}")
        await office.move("SDR", address, request_id=f"move-{address}", author="Zuleide")
    await office.resolve("zuleide@example.com", "zuleide-2")
    await office.imported({"channel_ids": ["zuleide-2"], "name": "Zuleide"})
    impersonal = {"crm_workspaces", "crm_funnels", "crm_stages", "crm_deal_counts", "crm_event_heads", "crm_opt_outs"}
    assert await traces("zuleide", *ids) == set(metadata.tables) - impersonal - {"crm_erasures"}

    for _ in range(2):
        await office.DeleteContact(contact_id=ids[1])

    assert await traces("zuleide") == set()
    # The event that tells backends to erase the contact too, and what keeps a restore from bringing them back.
    assert await traces(*ids) == {"crm_events", "crm_erasures"}
    assert (await office.contact("bystander"), await office.notes("bystander")) == (bystander, ["fica"])
    with refused("CONTACT_NOT_FOUND"):
        await office.record(ids[0])
    with refused("CONTACT_NOT_FOUND"):
        await office.apply(record, {"add_note": "tarde demais"})


async def test_a_cursor_past_an_erased_contacts_moves_still_sees_the_next(office):
    contact_id = (await office.resolve()).contact_id
    cursor = (await office.ListDealMoves()).cursor
    await office.DeleteContact(contact_id=contact_id)
    assert (await office.resolve()).contact_id != contact_id
    assert await office.moves(cursor=cursor) == [("", "Triagem")]
