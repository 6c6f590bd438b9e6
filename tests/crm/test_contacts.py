import pytest

from tests.crm.office import LID, PHONE, Office
from tests.support.refusals import refused


async def update(office, *paths, **contact):
    return (await office.UpdateContact(address=PHONE, contact=contact, update_mask={"paths": paths})).contact


async def test_creating_a_contact_again_returns_the_first(office):
    first = (await office.CreateContact(address=PHONE, name="Maria")).contact
    assert (await office.CreateContact(address="553188888888", name="Outra")).contact == first
    assert (first.name, first.addresses, list(first.deals)) == ("Maria", [PHONE], [])


async def test_contacts_can_be_kept_before_anything_is_published(stack):
    office = Office(stack, await stack.new_workspace())
    assert (await office.CreateContact(address=PHONE)).contact == await office.contact()
    assert not (await office.ListFunnels()).funnels
    with refused("FUNNEL_NOT_FOUND"):
        await office.move("SDR")


@pytest.mark.parametrize("rpc", ["ListContacts", "ListTags", "ListFunnels", "ListDealMoves"])
async def test_a_misspelt_workspace_is_not_taken_for_an_empty_one(stack, rpc):
    with refused("WORKSPACE_NOT_FOUND"):
        await getattr(Office(stack, "nowhere"), rpc)()


async def test_no_contact_is_created_in_a_workspace_that_does_not_exist(stack):
    with refused("WORKSPACE_NOT_FOUND"):
        await Office(stack, "nowhere").CreateContact(address=PHONE)


async def test_an_update_with_no_mask_takes_what_is_not_empty_and_fields_key_by_key(office):
    await office.resolve(name="Maria")
    await update(office, email="m@example.com", fields={"a": "1", "b": "2", "c": "3"})
    contact = await update(office, fields={"b": "dois", "c": ""})
    assert (contact.name, contact.email, contact.fields) == ("Maria", "m@example.com", {"a": "1", "b": "dois"})


async def test_an_update_with_a_mask_replaces_just_what_it_names(office):
    await office.resolve(name="Maria")
    await update(office, email="m@example.com", fields={"a": "1"})
    contact = await update(office, "name", "fields", email="ignored@example.com", fields={"b": "2"})
    assert (contact.name, contact.email, contact.fields) == ("", "m@example.com", {"b": "2"})
    contact = await update(office, "*", name="Ana")
    assert (contact.name, contact.email, contact.fields) == ("Ana", "", {})


async def test_an_update_with_an_old_etag_changes_nothing(office):
    await office.resolve()
    etag = (await office.contact()).etag
    await office.AddTag(address=PHONE, tag="VIP")
    await update(office, name="Maria", etag=etag)
    with refused("ETAG_MISMATCH"):
        await update(office, name="Outra", etag=etag)
    assert (await office.contact()).name == "Maria"


async def test_a_contact_that_a_merge_left_over_the_limits_can_be_edited_but_not_grown(office):
    for address in (PHONE, LID):
        await office.resolve(address)
        await office.UpdateContact(address=address, contact={"fields": {f"{address}{n}": "x" for n in range(60)}})
    await office.resolve(PHONE, LID)
    assert len((await update(office, name="Maria")).fields) == 120
    with refused("INVALID_ARGUMENT", "contact.fields"):
        await update(office, fields={"more": "x"})


async def test_tags_compare_folded_and_show_as_first_written(office):
    for address, tag in ((PHONE, " Pensão  por\nMorte"), (PHONE, "pensao por morte"), (LID, "PENSA\u0303O POR MORTE")):
        await office.resolve(address)
        assert (await office.AddTag(address=address, tag=tag)).contact.tags == ["Pensão por Morte"]
    for _ in range(2):
        assert not (await office.RemoveTag(address=PHONE, tag="pensaopormorte")).contact.tags
    assert (await office.ListTags()).tags == ["Pensão por Morte"]
    await office.RemoveTag(address=LID, tag="pensão por morte")
    assert not (await office.ListTags()).tags


async def test_tags_that_fold_to_very_long_keys_stay_distinct(office):
    await office.resolve()
    long = "".join("\ufdfa" + chr(0x20000 + 97 * n) for n in range(99))
    for tag in (long + "a", long + "b", long + "A"):
        contact = (await office.AddTag(address=PHONE, tag=tag)).contact
    assert sorted(contact.tags) == [long + "a", long + "b"]


async def test_a_contact_has_at_most_200_tags(office):
    applied = await office.apply(await office.resolve(), *({"add_tag": f"t{n}"} for n in range(201)))
    assert list(applied.skipped) == [200]
    assert len((await office.AddTag(address=PHONE, tag="T0")).contact.tags) == 200
    with refused("TOO_MANY_TAGS"):
        await office.AddTag(address=PHONE, tag="one more")


async def test_a_note_is_written_once_for_each_request_id(office):
    await office.resolve()
    await office.resolve(LID)
    note = {"text": "Ligar 📞", "request_id": "r1", "author": "Paula"}
    first = await office.AddNote(address=PHONE, **note)
    assert await office.AddNote(contact_id=(await office.contact()).id, **note) == first
    assert first.note.actor.name == "Paula"
    for change in ({"text": "Outra"}, {"author": "Rui"}, {"address": LID}):
        with refused("REQUEST_ID_REUSED"):
            await office.AddNote(**{"address": PHONE, **note, **change})
    for _ in range(2):
        await office.AddNote(address=PHONE, text="sem id")
    assert await office.notes() == ["Ligar 📞", "sem id", "sem id"]


async def test_lists_come_in_pages_in_their_stated_order(office):
    for address in "abcde":
        await office.resolve(address)
        await office.AddTag(address=address, tag="ímpar" if address in "ace" else f"Par {address}")
        await office.AddNote(address="a", text=address)

    async def addresses(**filters):
        pages = await office.pages("ListContacts", "contacts", page_size=2, **filters)
        return ["".join(contact.addresses[0] for contact in page) for page in pages]

    ids = [(await office.contact(address)).id for address in "abe"]
    assert await addresses() == ["ed", "cb", "a"]
    assert await addresses(tag="IMPAR") == ["ec", "a"]
    assert await addresses(tag="unknown") == [""]
    assert await addresses(contact_ids=[*ids, "unknown"]) == ["eb", "a"]
    assert await addresses(contact_ids=ids, tag="ímpar") == ["ea"]
    assert await office.pages("ListTags", "tags", page_size=2) == [["ímpar", "Par b"], ["Par d"]]
    notes = await office.pages("ListNotes", "notes", address="a", page_size=3)
    assert ["".join(note.text for note in page) for page in notes] == ["abc", "de"]


@pytest.mark.parametrize(
    ("rpc", "fields", "field"),
    [
        ("CreateContact", {"address": " \u202a"}, "address"),
        ("CreateContact", {"address": "x" * 257}, "address"),
        ("CreateContact", {"address": LID, "name": "x" * 201}, "name"),
        ("GetContact", {}, "address"),
        ("ListContacts", {"page_token": "nonsense"}, "page_token"),
        ("ListContacts", {"contact_ids": ["x"] * 501}, "contact_ids"),
        ("ListTags", {"page_size": -1}, "page_size"),
        ("UpdateContact", {"address": PHONE, "update_mask": {"paths": ["tags"]}}, "update_mask"),
        ("UpdateContact", {"address": PHONE, "contact": {"email": "x" * 321}}, "contact.email"),
        ("UpdateContact", {"address": PHONE, "contact": {"fields": {" ": "x"}}}, "contact.fields"),
        ("UpdateContact", {"address": PHONE, "contact": {"fields": {"a": "x" * 2001}}}, "contact.fields['a']"),
        ("AddTag", {"address": PHONE, "tag": "\u200b"}, "tag"),
        ("AddTag", {"address": PHONE, "tag": "a\0b"}, "tag"),
        ("AddNote", {"address": PHONE, "text": "x" * 10_001}, "text"),
        ("AddNote", {"address": PHONE, "text": "x", "request_id": "x" * 257}, "request_id"),
        ("AddNote", {"address": PHONE, "text": "x", "author": "x" * 201}, "author"),
        ("GetFunnel", {}, "name"),
        ("ListDeals", {}, "funnel"),
        ("ListDeals", {"funnel": "Comercial", "stage": "Fechamento"}, "stage"),
        ("MoveDeal", {"address": PHONE, "funnel": "Comercial"}, "stage"),
        ("ListDealMoves", {"cursor": "nonsense"}, "cursor"),
    ],
)
async def test_bad_input_is_refused_by_field_and_changes_nothing(office, rpc, fields, field):
    await office.resolve()
    before = await office.ListContacts()
    with refused("INVALID_ARGUMENT", field):
        await getattr(office, rpc)(**fields)
    assert await office.ListContacts() == before


async def test_another_workspace_reaches_a_contact_by_neither_id_nor_address(office, neighbour):
    ids = [(await office.resolve(address)).contact_id for address in (PHONE, LID)]
    await office.apply(await office.resolve(PHONE, LID), {"add_tag": "VIP"})
    before = await office.contact()
    public = {
        "GetContact": {},
        "UpdateContact": {"contact": {"name": "x"}},
        "AddTag": {"tag": "x"},
        "RemoveTag": {"tag": "VIP"},
        "AddNote": {"text": "x"},
        "ListNotes": {},
        "MoveDeal": {"funnel": "Comercial", "stage": "SDR"},
    }
    by_id = {**public, "ListDealMoves": {}, "GetContactRecord": {}, "ApplyChanges": {"turn_id": "t"}}
    calls = [(rpc, {"address": PHONE, **fields}) for rpc, fields in public.items()]
    calls += [(rpc, {"contact_id": contact_id, **fields}) for rpc, fields in by_id.items() for contact_id in ids]
    for rpc, fields in calls:
        with refused("CONTACT_NOT_FOUND"):
            await getattr(neighbour, rpc)(**fields)
    for contact_id in ids:
        await neighbour.DeleteContact(contact_id=contact_id)
    for filters in ({}, {"contact_ids": ids}, {"tag": "VIP"}):
        assert not (await neighbour.ListContacts(**filters)).contacts
    assert not (await neighbour.ListTags()).tags
    assert not (await neighbour.ListDeals(funnel="Comercial")).deals
    assert not (await neighbour.CountDeals(funnel="Comercial")).deals
    assert not await neighbour.moves()
    assert (await neighbour.resolve()).contact_id not in ids
    assert await office.contact() == before


async def test_an_edit_that_was_read_before_an_opt_out_does_not_clear_it(office):
    await office.resolve()
    etag = (await office.contact()).etag
    await office.ResolveContact(address=PHONE, opt_out=True)
    with refused("ETAG_MISMATCH"):
        await update(office, "name", "opted_out", name="Maria", etag=etag)
    assert not (await update(office, "opted_out", etag=(await office.contact()).etag)).opted_out
