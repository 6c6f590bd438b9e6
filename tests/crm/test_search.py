"""Finding contacts by part of a name or number, and deals by tag."""

from repasse.crm.storage import deals
from tests.crm.office import LID


async def found(office, query, **fields):
    return [contact.name for contact in (await office.ListContacts(query=query, **fields)).contacts]


async def test_names_and_numbers_are_found_as_people_type_them(office, neighbour):
    people = {
        "553188887777": "João da Conceição",
        "(21) 97654-3210": "Loja 100%",
        "+52 55 1234 5678": "ana_souza",
        LID: "Ana Maria Souza",
    }
    for address, name in people.items():
        await office.CreateContact(address=address, name=name)
    await neighbour.CreateContact(address="553188887777", name="João Ana")
    joao, loja, mexican, ana = people.values()
    expected = {
        joao: ["CONCEICAO", " joão  conc", "31 8888-7777", "+55 (31) 98888-7777", "031988887777", "(31) 8888", "7777"],
        loja: ["%", "100", "976543210", "+55 21 97654-3210", "21 7654-3210"],
        mexican: ["_", "5215512345678", "55 1234 5678"],
        ana: ["souza maria"],
    }
    for name, queries in expected.items():
        for query in queries:
            assert await found(office, query) == [name], query
    for query in ("a%z", "/", "\\", "9012345", "32 8888-7777"):
        assert await found(office, query) == [], query
    pages = await office.pages("ListContacts", "contacts", query="ana", page_size=1)
    assert [[contact.name for contact in page] for page in pages] == [[ana], [mexican]]
    await office.AddTag(address=LID, tag="VIP")
    assert await found(office, "ana", tag="vip") == [ana]
    assert await found(office, "7777", tag="vip") == []


async def test_an_email_is_found_by_its_start_or_by_a_part_that_looks_like_one(office, neighbour):
    for where, name, email in (
        (office, "A", "Lu_88@Gmail.com"),
        (office, "B", "x.lu@uol.com"),
        (neighbour, "C", "lu@a.com"),
    ):
        await where.CreateContact(address=name, name=name)
        await where.UpdateContact(address=name, contact={"email": email})
    expected = {" lu_88@gmail.COM ": "A", "lu": "A", "@uol": "B", ".com": "BA", "mail": "", "l_": "", "lu x": ""}
    assert {query: "".join(await found(office, query)) for query in expected} == expected


async def test_deals_are_listed_and_counted_by_a_tag_whether_rare_or_common(office, monkeypatch):
    rows = [("a", "SDR", ["VIP"]), ("b", "SDR", []), ("c", "Triagem", ["VIP"]), ("d", "SDR", ["VIP"])]
    done = await office.imported(*({"channel_ids": [one], "stage": stage, "tags": tags} for one, stage, tags in rows))
    a, _, c, d = (result.contact_id for result in done)
    assert dict((await office.CountDeals(funnel="Comercial", tag="vip")).deals) == {"SDR": 2, "Triagem": 1}
    for rare in (2_000, 2):
        monkeypatch.setattr(deals, "_RARE_TAG", rare)
        for stage, expected in (("", [d, c, a]), ("SDR", [d, a])):
            pages = await office.pages("ListDeals", "deals", funnel="Comercial", tag="vip", stage=stage, page_size=1)
            assert [deal.contact_id for page in pages for deal in page] == expected
