"""`ImportContacts` and `ExportContacts`."""

import asyncio

import pytest

from repasse.crm.api import sales
from repasse.v1 import crm_pb2, sales_pb2
from tests.crm.office import PHONE, Office, file_with
from tests.support.refusals import refused

ANA = {
    "address": "(31) 98888-8888",
    "name": "Ana",
    "tags": ["VIP"],
    "stage": "sdr",
    "fields": {"cpf": "529.982.247-25"},
}


@pytest.fixture
async def office(stack):
    file = file_with()
    file.default_region = "BR"
    file.contact_fields.add(key="cpf", type="FIELD_TYPE_CPF")
    return Office(stack, await stack.publish(file))


def told(results):
    return [
        (sales_pb2.ImportReason.Name(one.reason) if one.reason else sales_pb2.ImportOutcome.Name(one.outcome)).split(
            "_", 2
        )[2]
        for one in results
    ]


async def test_a_dry_run_tells_what_the_real_one_does_and_a_repeat_does_nothing(office, monkeypatch):
    monkeypatch.setattr(sales, "_ROWS_AT_ONCE", 3)
    await office.resolve("5521977776666", name="Bia do WhatsApp")
    rows = [
        ANA,
        {"address": "21 97777-6666", "name": "Beatriz", "email": "BIA@example.com", "stage": "SDR"},
        {"address": "sem telefone"},
        {"address": "5,53198E+12"},
        {"address": "31 97777-0001", "stage": "Nenhuma"},
        {"address": "31 97777-0002", "fields": {"cpf": "111"}},
        {"address": "31 97777-0003", "name": "x" * 201},
        {"address": "31 97777-0004", "stage": "Closer", "opted_out": True},
        {"channel_ids": ["web:7"]},
        {"address": "553188888888", "name": "Outra", "tags": ["Feira"], "stage": "Triagem"},
    ]
    before = await office.events()
    dry = await office.imported(*rows, dry_run=True)
    assert await office.events() == before
    real = await office.imported(*rows, author="Paulo")
    skipped = ["NOT_A_PHONE", "ROUNDED_NUMBER", "UNKNOWN_STAGE", "INVALID_VALUE", "PAST_LIMIT"]
    assert told(dry) == told(real) == ["CREATED", "UPDATED", *skipped, "CREATED", "CREATED", "UPDATED"]
    assert real[1].kept == real[-1].kept == dry[-1].kept == ["name", "stage"]
    assert (real[5].column, real[5].value, real[-1].repeated) == ("cpf", "111", True)

    ana = await office.contact(PHONE)
    assert (ana.id, ana.name, ana.tags, dict(ana.fields)) == (
        real[0].contact_id,
        "Ana",
        ["Feira", "VIP"],
        {"cpf": "52998224725"},
    )
    assert [deal.stage for deal in ana.deals] == ["SDR"]
    assert (await office.contact("5521977776666")).email == "bia@example.com"
    assert "Closer" in await office.stages()
    # The router starts follow-ups only for moves of the kind `API`.
    assert (await office.ListDealMoves()).moves[-1].actor == crm_pb2.Actor(kind="ACTOR_KIND_IMPORT", name="Paulo")
    after = await office.events()
    assert sorted(after[len(before) :]) == [
        *["contact.created"] * 3,
        "contact.opted_out",
        "contact.updated",
        *["deal.moved"] * 2,
    ]

    assert told(await office.imported(*rows)) == ["UNCHANGED"] * 2 + skipped + ["UNCHANGED"] * 3
    assert await office.events() == after
    monkeypatch.setattr(sales, "_EXPORTED_AT_ONCE", 3)
    exported = [contact async for some in office.ExportContacts() for contact in some.contacts]
    assert exported == list((await office.ListContacts()).contacts)
    assert len(exported) == 4


async def test_a_repeat_undoes_nothing_but_a_corrected_row_or_overwrite_changes_a_value(office):
    row = {**ANA, "opted_out": True}
    await office.imported(row)
    assert told(await office.imported({**row, "name": "Ana Souza"})) == ["UPDATED"]
    await office.move("Desqualificado")
    await office.RemoveTag(address=PHONE, tag="VIP")
    await office.UpdateContact(address=PHONE, update_mask={"paths": ["opted_out", "fields"]})
    since = await office.contact()
    (result,) = await office.imported(row)
    assert sorted(result.kept) == ["cpf", "name", "opted_out", "stage", "tags"]
    assert await office.contact() == since

    await office.UpdateContact(address=PHONE, contact={"opted_out": True})
    await office.imported(ANA, overwrite=True)
    ana = await office.contact()
    assert (ana.name, ana.tags, ana.deals[0].stage, ana.opted_out) == ("Ana", ["VIP"], "SDR", True)


async def test_imports_and_messages_at_once_make_one_contact_and_one_deal_for_each_number(office):
    numbers = [f"31988880{n:03}" for n in range(12)]
    rows = [{"address": number, "tags": ["a", "b"], "stage": "SDR"} for number in numbers]
    messages = (office.resolve(f"5531{number[3:]}") for number in numbers[::3])
    await asyncio.gather(office.imported(*rows), *messages, office.imported(*rows[::-1]))
    contacts = (await office.ListContacts()).contacts
    assert [(len(contact.deals), contact.tags) for contact in contacts] == [(1, ["a", "b"])] * 12


async def test_a_national_number_needs_a_region_and_then_finds_the_contact_that_has_it(neighbour):
    known = (await neighbour.CreateContact(address="31 9 8888 8888")).contact
    row = {"address": "31 9 8888 8888"}
    assert told(await neighbour.imported(row)) == ["NEEDS_REGION"]
    assert (await neighbour.imported(row, region="br"))[0].contact_id == known.id == (await neighbour.contact()).id
    with refused("INVALID_ARGUMENT", "region"):
        await neighbour.imported(row, region="Brasil")
    with refused("INVALID_ARGUMENT", "rows"):
        await neighbour.imported(*[row] * 1_001)
