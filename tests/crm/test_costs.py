"""How many statements the frequent calls run."""

import pytest

from tests.crm.office import LID, PHONE
from tests.support.statements import watch_statements

BEGIN_AND_COMMIT = 2


@pytest.fixture
def statements(monkeypatch):
    """The verb of each statement on the CRM's tables, from now on."""
    verbs = []

    def note(sql, _):
        # Events are stored with the commit.
        if "crm_" in sql and "INTO crm_events" not in sql:
            verbs.append("LOCK" if "FOR UPDATE" in sql else sql.split()[0])

    watch_statements(monkeypatch, note)
    return verbs


async def test_a_known_contacts_standing_and_an_empty_poll_are_one_select_each(office, statements):
    record = await office.resolve(PHONE, LID, name="Maria")
    await office.AddTag(address=PHONE, tag="VIP")
    cursor = (await office.ListDealMoves()).cursor
    statements.clear()
    await office.resolve("553188888888", LID, name="Maria")
    await office.record(record.contact_id)
    await office.ListDealMoves(cursor=cursor)
    assert statements == ["SELECT"] * 3


async def test_a_page_of_contacts_is_three_selects_whatever_its_size(office, statements):
    for address in "abcde":
        await office.apply(await office.resolve(address), {"add_tag": "VIP"})
    statements.clear()
    assert len((await office.ListContacts(tag="VIP")).contacts) == 5
    assert statements == ["SELECT"] * 3


async def test_a_new_contact_with_its_deal_and_a_move_to_a_new_stage_are_each_one_short_transaction(office, statements):
    await office.resolve("someone else")
    statements.clear()
    record = await office.resolve(PHONE, LID, name="Maria")
    assert len(statements) + BEGIN_AND_COMMIT <= 13
    statements.clear()
    assert (await office.apply(record, {"move_deal": "Closer"})).record.deal.stage == "Closer"
    assert len(statements) + BEGIN_AND_COMMIT <= 11
