from repasse.v1.workspace_pb2 import STAGE_KIND_LOST, STAGE_KIND_OPEN, STAGE_KIND_WON
from tests.crm.office import LID, PHONE, funnel_with
from tests.support.refusals import refused


async def test_a_first_message_creates_the_contact_and_a_deal_in_the_first_stage(office):
    record = await office.resolve("+55 (31) 98888-8888", name=" Maria ")
    contact = await office.contact()
    assert (record.name, record.deal.stage, record.contact_id) == ("Maria", "Triagem", contact.id)
    assert contact.addresses == ["+55 (31) 98888-8888"]
    assert [(deal.funnel, deal.stage, deal.move_time) for deal in contact.deals] == [
        ("Comercial", "Triagem", record.deal.move_time)
    ]


async def test_a_mobile_is_one_contact_with_or_without_its_ninth_digit_but_a_landline_gets_none(office):
    mobile = ("+55 (31) 98888-8888", PHONE, "553188888888", "553188888888:4@s.whatsapp.net", f"{PHONE}@c.us")
    assert len({(await office.resolve(address)).contact_id for address in mobile}) == 1
    assert (await office.resolve("553133334444")).contact_id != (await office.resolve("5531933334444")).contact_id


async def test_a_contact_with_no_phone_number_is_listed_like_any_other(office):
    record = await office.resolve("BR.1349120865530274")
    (listed,) = (await office.ListContacts()).contacts
    assert (listed.id, listed.addresses) == (record.contact_id, ["BR.1349120865530274"])
    assert (await office.move("SDR", "BR.1349120865530274")).contact_id == listed.id


async def test_an_alias_joins_the_contact_that_has_the_address(office):
    first = await office.resolve(LID)
    assert await office.resolve(LID, PHONE, "", "553188888888") == first
    assert await office.resolve(PHONE) == first
    assert (await office.contact()).addresses == [LID, PHONE]


async def test_a_name_is_kept_only_while_the_contact_has_none(office):
    assert [(await office.resolve(name=name)).name for name in ("", " ", "Maria", "Mari")] == ["", "", "Maria", "Maria"]


async def test_a_team_with_no_funnel_opens_no_deal_until_one_has(office):
    bare = await office.resolve(funnel="")
    assert not bare.HasField("deal")
    assert not (await office.contact()).deals
    assert (await office.record(bare.contact_id)).deal.stage == "Triagem"
    assert await office.record(bare.contact_id, funnel="") == bare


async def test_a_merge_keeps_the_oldest_contact_and_all_that_both_had(office):
    old, new = await office.resolve(LID), await office.resolve(PHONE, name="Maria")
    await office.apply(
        old, {"add_tag": "BPC"}, {"add_note": "um"}, {"update_contact": {"fields": {"cidade": "BH", "idade": "67"}}}
    )
    details = {"email": "maria@example.com", "fields": {"cidade": "Betim", "renda": "0"}}
    await office.apply(new, {"add_tag": "bpc"}, {"add_tag": "VIP"}, {"add_note": "dois"}, {"update_contact": details})

    merged = await office.resolve(PHONE, LID)

    assert (merged.contact_id, merged.merged_ids) == (old.contact_id, [new.contact_id])
    assert (merged.name, merged.email, merged.tags) == ("Maria", "maria@example.com", ["BPC", "VIP"])
    assert merged.fields == {"cidade": "BH", "idade": "67", "renda": "0"}
    assert await office.notes() == ["um", "dois", "cidade: Betim"]
    assert await office.record(new.contact_id) == merged
    assert [contact.id for contact in (await office.ListContacts()).contacts] == [old.contact_id]
    assert len(await office.moves(contact_id=new.contact_id)) == 2


async def test_a_merge_leaves_open_the_last_moved_deal_of_each_funnel(office):
    await office.publish(funnel_with(), funnel_with(["Novo", "Feito"], [], name="Suporte"))
    for address in (LID, PHONE):
        await office.resolve(address)
        await office.resolve(address, funnel="Suporte")
    await office.move("Closer", PHONE)
    await office.move("Feito", LID, funnel="Suporte")

    assert (await office.resolve(LID, PHONE)).deal.stage == "Closer"

    assert [(deal.stage, deal.kind) for deal in (await office.contact()).deals] == [
        ("Feito", STAGE_KIND_OPEN),
        ("Closer", STAGE_KIND_OPEN),
        ("Novo", STAGE_KIND_LOST),
        ("Triagem", STAGE_KIND_LOST),
    ]


async def test_a_merge_closes_no_deal_for_the_sake_of_a_closed_one(office):
    await office.resolve(LID)
    await office.resolve(PHONE)
    await office.move("Gerar Financeiro")
    assert (await office.resolve(LID, PHONE)).deal.stage == "Triagem"
    assert [deal.kind for deal in (await office.contact()).deals] == [STAGE_KIND_OPEN, STAGE_KIND_WON]


async def test_ids_resolve_through_a_chain_of_merges(office):
    ids = [(await office.resolve(address)).contact_id for address in "abcd"]
    await office.resolve("d", "c")
    await office.resolve("d", "b", "a")
    for contact_id in ids:
        contact = (await office.GetContact(contact_id=contact_id)).contact
        assert (contact.id, contact.merged_ids) == (ids[0], ids[1:])
    assert [contact.id for contact in (await office.ListContacts(contact_ids=ids[2:])).contacts] == ids[:1]


async def test_a_faulty_alias_is_named_and_creates_nothing(office):
    with refused("INVALID_ARGUMENT", "aliases[1]"):
        await office.resolve(PHONE, LID, "x" * 257)
    assert not (await office.ListContacts()).contacts


async def test_the_values_that_lose_in_a_merge_stay_in_a_note_that_no_agent_reads(office):
    for address, name, email, cpf in ((LID, "Maria", "a@example.com", "1"), (PHONE, "Mari", "b@example.com", "2")):
        await office.resolve(address, name=name)
        fields = {"cpf": cpf, "plano": "ouro", f"only{cpf}": "x"}
        await office.UpdateContact(address=address, contact={"email": email, "fields": fields})
    assert not (await office.resolve(LID, PHONE, name="Outra")).notes
    assert await office.notes() == ["name: Mari\nemail: b@example.com\ncpf: 2"]


async def test_a_merges_notes_keep_to_the_limit_of_a_note(office):
    for address, letter in ((LID, "a"), (PHONE, "b")):
        await office.resolve(address)
        await office.UpdateContact(address=address, contact={"fields": dict.fromkeys("123456", letter * 2_000)})
    await office.resolve(LID, PHONE)
    assert sorted(note.count("b") for note in await office.notes()) == [4_000, 8_000]
