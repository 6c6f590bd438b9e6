"""Contacts from before a workspace had a `default_region`."""

import pytest

from repasse.runtime.errors import NotFound
from tests.crm.office import PHONE, file_with


async def turn_on(office):
    file = file_with()
    file.default_region = "BR"
    await office.stack.publish(file, office.workspace)
    await office.ListFunnels()
    office.version += 1


@pytest.mark.parametrize("stored", ["(31) 98888-8888", "31988888888", "31 98888-8888", "031988888888", "3188888888"])
async def test_a_national_number_is_found_by_whatsapps_id_and_as_it_was_stored(office, stored):
    contact_id = (await office.resolve(stored)).contact_id
    await turn_on(office)
    assert (await office.contact(PHONE)).id == (await office.contact(stored)).id == contact_id
    assert (await office.resolve("553188888888")).contact_id == contact_id


async def test_two_that_prove_to_be_one_are_merged_so_that_erasing_leaves_neither(office):
    odd = "31 9 8888 8888"
    ids = [(await office.resolve(address)).contact_id for address in (odd, PHONE)]
    await turn_on(office)
    contact = await office.contact(odd)
    assert [contact.id, *contact.merged_ids] == ids
    await office.DeleteContact(contact_id=contact.id)
    with pytest.raises(NotFound):
        await office.contact(PHONE)


@pytest.mark.parametrize("order", [1, -1])
async def test_porto_alegre_is_not_peru(office, order):
    await turn_on(office)
    addresses = ["51988888888", "+51 988 888 888"][::order]
    ids = [(await office.resolve(address)).contact_id for address in addresses * 2]
    assert ids[0] == ids[2] != ids[1] == ids[3]
    assert (await office.resolve("5551988888888")).contact_id == ids[::order][0]
