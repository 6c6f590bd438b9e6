"""Turns that run together read their contacts' records in one call, and each gets what it would have got alone."""

import asyncio

import pytest

from repasse.router.turns import records
from repasse.runtime.errors import NotFound, RepasseError, Unavailable
from tests.crm.office import Office, file_with, funnel_with


@pytest.fixture
async def office(stack):
    return Office(stack, await stack.publish(file_with()))


class Reader:
    """Notes the contacts of each call."""

    def __init__(self, office, monkeypatch):
        self.calls, self._office = [], office
        self._held, self._answered = None, asyncio.Event()
        self._records = records.Records(office.stack.peers)
        real = office.stack.peers.crm_internal.BatchGetContactRecords

        async def call(request):
            held, self._held = self._held, None
            found = await real(request)
            self.calls.append(list(request.contact_ids))
            self._answered.set()
            if held:
                await held
            return found

        monkeypatch.setattr(office.stack.peers.crm_internal, "BatchGetContactRecords", call)

    def __call__(self, contact_id, funnel="Comercial", workspace=None):
        office = self._office
        return asyncio.create_task(self._records.get(workspace or office.workspace, contact_id, funnel, office.version))

    async def held_back(self, contact_id):
        """Starts the first read, whose answer is kept back until the future that comes with it ends."""
        self._held = held = asyncio.Future()
        reading = self(contact_id)
        await self._answered.wait()
        return reading, held


@pytest.fixture
def read(office, monkeypatch):
    return Reader(office, monkeypatch)


async def new_contacts(office, count):
    return [(await office.resolve(f"contact-{number}", name=f"Nome {number}")).contact_id for number in range(count)]


async def test_reads_at_one_time_share_a_call_of_bounded_size(office, read, monkeypatch):
    monkeypatch.setattr(records, "MAX_CONTACTS", 3)
    ids = await new_contacts(office, 4)
    for contact_id in ids:
        await office.AddTag(contact_id=contact_id, tag="VIP")
    await office.publish(funnel_with(("TRIAGEM", "SDR")))
    found = await asyncio.gather(*map(read, ids))
    assert (found[0].deal.stage, found[0].usual_tags) == ("TRIAGEM", ["VIP"])
    assert found == [await office.record(contact_id) for contact_id in ids]
    assert sorted(read.calls, key=len) == [ids[3:], ids[:3]]


async def test_two_turns_of_one_contact_each_get_a_record_of_their_own(office, read):
    (contact_id,) = await new_contacts(office, 1)
    first, second = await asyncio.gather(read(contact_id), read(contact_id))
    first.tags.append("VIP")
    assert not second.tags


async def test_a_contact_that_is_merged_erased_or_without_a_deal_is_read_as_it_would_be_alone(office, read):
    kept, merged, erased = await new_contacts(office, 3)
    await office.resolve("contact-0", "contact-1")
    await office.DeleteContact(contact_id=erased)
    without_deal = (await office.resolve("contact-3", funnel="")).contact_id
    found = await asyncio.gather(*map(read, (kept, merged, without_deal, erased)), return_exceptions=True)
    assert [(one.contact_id, one.deal.stage) for one in found[:3]] == [
        (contact_id, "Triagem") for contact_id in (kept, kept, without_deal)
    ]
    assert found[3].reason == "CONTACT_NOT_FOUND"


async def test_another_workspace_does_not_get_the_record(office, read, stack):
    (contact_id,) = await new_contacts(office, 1)
    neighbour = await stack.publish(file_with())
    own, other = read(contact_id, ""), read(contact_id, "", neighbour)
    with pytest.raises(NotFound):
        await other
    assert (await own).name == "Nome 0"


async def test_a_read_is_neither_answered_nor_held_up_by_a_call_that_left_before_it(office, read):
    (contact_id,) = await new_contacts(office, 1)
    early, held = await read.held_back(contact_id)
    await office.AddTag(contact_id=contact_id, tag="VIP")
    assert (await asyncio.wait_for(read(contact_id), 30)).tags == ["VIP"]
    held.set_result(None)
    assert not (await early).tags


async def test_a_failed_call_and_a_cancelled_turn_do_not_reach_the_other_turns(office, read, monkeypatch):
    monkeypatch.setattr(records, "MAX_WAIT_SECONDS", 60)
    ids = await new_contacts(office, 3)
    failing, held = await read.held_back(ids[0])
    cancelled, other = read(ids[1]), read(ids[2])
    await asyncio.sleep(0)
    cancelled.cancel()
    held.set_exception(Unavailable("the CRM stopped"))
    with pytest.raises(Unavailable):
        await failing
    assert (await other).name == "Nome 2"
    assert read.calls == [ids[:1], ids[1:]]


async def test_when_the_crm_cannot_make_a_batch_each_turn_reads_alone(office, read):
    (contact_id,) = await new_contacts(office, 1)
    reading, held = await read.held_back(contact_id)
    held.set_exception(RepasseError("a fault of its own"))
    assert (await reading).name == "Nome 0"
